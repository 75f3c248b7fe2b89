//! Our Snappy decoder against the `snap` crate's.

use nilas_kernels::{Isa, decompress_snappy};
use rand::prelude::*;

const BEFORE: &[u8] = b"levels";

fn ours(isa: Isa, stored: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut out = BEFORE.to_vec();
    let done = decompress_snappy(isa, stored, size, &mut out);
    assert!(out.starts_with(BEFORE) && (done || out == BEFORE));
    done.then(|| out.split_off(BEFORE.len()))
}

fn theirs(stored: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut out = vec![0; size];
    (snap::raw::Decoder::new().decompress(stored, &mut out).ok()? == size).then_some(out)
}

/// A stream of every kind of element, each up to `longest`, and its size. Compressors use only some of the kinds.
fn stream(rng: &mut StdRng, elements: usize, longest: usize) -> (Vec<u8>, usize) {
    let (mut body, mut size) = (Vec::new(), 0usize);
    for _ in 0..elements {
        let len = rng.random_range(1..=longest);
        let farthest = *[4, 40, 2047, 65_535].choose(rng).unwrap();
        let (offset, copied) = (rng.random_range(1..=farthest.min(size.max(1))), len.min(64));
        size += match rng.random_range(if size == 0 { 0..1 } else { 0..40 }) {
            0..=11 => {
                let digits = if len <= 60 && rng.random_bool(0.97) { 0 } else { rng.random_range(1..=4) };
                body.push((if digits == 0 { len - 1 } else { 59 + digits } << 2) as u8);
                body.extend(&(len - 1).to_le_bytes()[..digits]);
                body.extend((0..len).map(|_| rng.random::<u8>()));
                len
            }
            12..=29 if offset < 2048 && (4..12).contains(&len) => {
                body.extend([((offset >> 8) << 5 | (len - 4) << 2 | 1) as u8, offset as u8]);
                len
            }
            kind => {
                let (tag, digits) = if kind == 39 { (3, 4) } else { (2, 2) };
                body.push(((copied - 1) << 2 | tag) as u8);
                body.extend(&offset.to_le_bytes()[..digits]);
                copied
            }
        };
    }
    let header = (0..3).map(|digit| (size >> (7 * digit)) as u8 & 0x7f | if digit < 2 { 0x80 } else { 0 });
    (header.chain(body).collect(), size)
}

#[test]
fn every_kind_of_element_gives_the_same_bytes() {
    let rng = &mut StdRng::seed_from_u64(1);
    for longest in [12, 18, 34, 70, 200] {
        for elements in (200..3000).step_by(97) {
            let (stored, size) = stream(rng, elements, longest);
            let expected = theirs(&stored, size).unwrap();
            for isa in Isa::supported() {
                match ours(isa, &stored, size) {
                    Some(found) => assert!(found == expected, "{elements} elements of up to {longest}"),
                    None => assert_eq!(isa, Isa::PORTABLE),
                }
                assert_eq!(ours(isa, &stored, size - 1), None);
            }
        }
    }
}

#[test]
fn what_does_not_compress_is_taken_on_any_processor() {
    let mut bytes = vec![0; 200_000];
    StdRng::seed_from_u64(2).fill(&mut bytes[..]);
    let stored = snap::raw::Encoder::new().compress_vec(&bytes).unwrap();
    assert_eq!(ours(Isa::PORTABLE, &stored, bytes.len()), Some(bytes));
}

#[test]
fn a_damaged_stream_is_refused_exactly_when_the_crate_refuses_it() {
    let (rng, isa) = (&mut StdRng::seed_from_u64(3), Isa::supported().pop().unwrap());
    let mut refused = 0;
    for round in 0..3000 {
        let (mut stored, size) = stream(rng, 600, [12, 34, 70][round % 3]);
        let at = rng.random_range(0..stored.len());
        match round % 10 {
            0 => stored.truncate(at),
            1 => stored.push(rng.random()),
            _ => stored[at] = rng.random(),
        }
        let (found, expected) = (ours(isa, &stored, size), theirs(&stored, size));
        let may_decline = isa == Isa::PORTABLE && found.is_none();
        assert!(found == expected || may_decline, "round {round}");
        refused += usize::from(expected.is_none());
    }
    assert!((500..2500).contains(&refused), "{refused}");
}

#[test]
fn an_instruction_set_can_be_asked_for_by_name() {
    let supported = Isa::supported();
    supported.iter().for_each(|&isa| assert_eq!(Isa::up_to(isa.name()), isa));
    assert_eq!(Some(&Isa::up_to("")), supported.last());
}
