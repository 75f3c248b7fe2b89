//! Selecting, gathering and spreading values, and strings as views.

use arrow::array::{Array, StringViewArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, BinaryViewType, StringViewType, ToByteSlice};
use nilas_kernels::{Isa, ViewBuilder, gather, parse_views, select, set_places, spread};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::masks::{mask_of, random_bits};

fn selects_and_spreads<T: ArrowNativeType>(random: impl Fn(&mut StdRng) -> T) {
    let mut rng = StdRng::seed_from_u64(5);
    for len in (0..600).chain([1024, 2500]) {
        let values: Vec<T> = (0..len).map(|_| random(&mut rng)).collect();
        let unaligned = [&[0], values.to_byte_slice()].concat();
        let (skipped, bits) = (len % 70, random_bits(&mut rng, len + len % 70));
        let whole = mask_of(&bits);
        let (mask, rows) = (whole.slice(skipped..bits.len()), values.iter().zip(&bits[skipped..]));
        let expected: Vec<T> = rows.clone().filter(|(_, set)| **set).map(|(value, _)| *value).collect();
        for isa in Isa::supported() {
            let mut selected = vec![T::default()];
            select(isa, &unaligned[1..], mask, &mut selected);
            assert_eq!(selected[1..], expected, "{isa:?}");
        }
        assert_eq!(
            set_places(Isa::best(), mask),
            Vec::from_iter((0..len as u32).filter(|&row| bits[skipped + row as usize]))
        );
        let mut spread_out = expected;
        spread(&mut spread_out, mask);
        assert_eq!(spread_out, rows.map(|(value, set)| if *set { *value } else { T::default() }).collect::<Vec<_>>());
    }
}

#[test]
fn every_width_of_value_is_selected_and_spread() {
    selects_and_spreads::<u8>(|rng| rng.random());
    selects_and_spreads::<i32>(|rng| rng.random());
    selects_and_spreads::<i64>(|rng| rng.random());
    selects_and_spreads::<i128>(|rng| rng.random());
}

#[test]
fn gathering_refuses_a_code_outside_the_values() {
    let (values, mut out) = ([10i64, 20, 30].to_byte_slice(), Vec::<i64>::new());
    assert!(gather(values, &[2, 0, 2], &mut out));
    assert_eq!(out, [30, 10, 30]);
    assert!(!gather(values, &[0, 3], &mut out));
    assert!(!gather(values, &[u32::MAX], &mut out));
    assert!(!gather(&[], &[0], &mut out));
}

fn page(values: &[&[u8]]) -> Buffer {
    values.iter().flat_map(|value| [&(value.len() as u32).to_le_bytes(), *value].concat()).collect()
}

#[test]
fn views_of_several_pages_hold_their_strings() {
    let mut rng = StdRng::seed_from_u64(3);
    for longest in [1, 6, 13, 300] {
        let (mut builder, mut expected) = (ViewBuilder::<StringViewType>::with_capacity(0), Vec::new());
        for _ in 0..4 {
            let text = |rng: &mut StdRng| {
                (0..rng.random_range(0..longest)).map(|_| ['a', 'é', '雪'][rng.random_range(0..3)]).collect()
            };
            let texts: Vec<String> = (0..90).map(|_| text(&mut rng)).collect();
            let stored = page(&texts.iter().map(String::as_bytes).collect::<Vec<_>>());
            let (views, used) = parse_views::<StringViewType>(&stored, texts.len()).unwrap();
            views.to_data().validate_full().unwrap();
            assert_eq!(used, stored.len());
            let bits = random_bits(&mut rng, 80);
            builder.select(Isa::best(), &views, 10, mask_of(&bits).bits());
            expected.extend(texts[10..].iter().zip(bits).filter(|(_, set)| *set).map(|(text, _)| Some(text.clone())));
            assert!(builder.gather(&views, &[89, 0]));
            expected.extend([Some(texts[89].clone()), Some(texts[0].clone())]);
        }
        expected.insert(1, None);
        let built = builder.finish(Some(expected.iter().map(Option::is_some).collect()));
        assert_eq!(built, StringViewArray::from(expected));
    }
}

#[test]
fn damaged_strings_are_refused() {
    let parse = |page: &Buffer, count| parse_views::<StringViewType>(page, count).map(|(views, _)| views.len());
    let (long, snow) = ([b'x'; 0x80], "雪".as_bytes());
    let whole = page(&[b"one", &long, b"three"]);
    assert_eq!(parse(&whole, 3), Ok(3));
    assert!(parse(&whole, 4).is_err());
    assert!((0..whole.len()).all(|len| parse(&whole.slice_with_length(0, len), 3).is_err()));
    // Each would pass if the page were checked as one text: a character in two values, and one that ends in a length.
    for values in [[&snow[..1], &snow[1..]], [&snow[..2], &long]] {
        assert_eq!(parse(&page(&values), 2), Err("a string is not valid UTF-8"));
        assert!(parse_views::<BinaryViewType>(&page(&values), 2).is_ok());
    }
}
