//! Reads the 64-bit portable roaring format.
//!
//! It is a count of buckets, and for each its upper 32 bits and a 32-bit bitmap: a cookie, the key
//! and size of each container, perhaps their offsets, and the containers. All is little-endian.
//! Nothing is allocated before its bytes are known to be there.

use super::PositionSet;
use super::container::{Container, MAX_ARRAY, Run, SPAN, WORDS, ascends};

/// Opens a bitmap without run containers. The number of containers follows.
const COOKIE_PLAIN: u32 = 12346;
/// Opens a bitmap that may have run containers, below the number of containers less one.
const COOKIE_RUNS: u32 = 12347;
/// A bitmap that opens with [`COOKIE_RUNS`] lists offsets from this many containers on.
const MIN_CONTAINERS_WITH_OFFSETS: usize = 4;
/// An empty bucket: its upper bits, a cookie and a count.
const MIN_BUCKET_BYTES: usize = 12;

pub(super) fn read(bytes: &[u8]) -> Result<PositionSet, String> {
    let mut input = Input(bytes);
    let buckets = u64::from_le_bytes(input.one("the number of buckets")?);
    if buckets > (input.0.len() / MIN_BUCKET_BYTES) as u64 {
        return Err(format!("the bitmap claims {buckets} buckets in {} bytes", bytes.len()));
    }
    let (mut set, mut previous) = (PositionSet::default(), None);
    for _ in 0..buckets {
        let upper = u32::from_le_bytes(input.one("a bucket's key")?);
        if previous.replace(upper) >= Some(upper) {
            return Err(format!("the bitmap's bucket {upper} is out of order"));
        }
        read_bucket(&mut input, upper, &mut set)?;
    }
    match input.0.len() {
        0 => Ok(set),
        extra => Err(format!("{extra} bytes follow the end of the bitmap")),
    }
}

fn read_bucket(input: &mut Input, upper: u32, set: &mut PositionSet) -> Result<(), String> {
    let cookie = u32::from_le_bytes(input.one("a bucket's cookie")?);
    let (count, run_flags) = if cookie == COOKIE_PLAIN {
        (u32::from_le_bytes(input.one("the number of containers")?) as usize, &[][..])
    } else if cookie & 0xffff == COOKIE_RUNS {
        let count = (cookie >> 16) as usize + 1;
        (count, input.many::<1>(count.div_ceil(8), "the run flags")?.as_flattened())
    } else {
        return Err(format!("the bitmap has the unknown cookie {cookie}"));
    };
    let headers = input.many::<4>(count, "the container headers")?;
    if cookie == COOKIE_PLAIN || count >= MIN_CONTAINERS_WITH_OFFSETS {
        // Containers lie end to end, so only a reader that seeks needs these.
        input.many::<4>(count, "the container offsets")?;
    }
    for (index, header) in headers.iter().enumerate() {
        let (lower, len) = halves(header);
        let (key, len) = (u64::from(upper) << 16 | u64::from(lower), usize::from(len) + 1);
        let damaged = |fault: &str| format!("the bitmap's container at position {} {fault}", key << 16);
        if set.keys.last() >= Some(&key) {
            return Err(damaged("is out of order"));
        }
        let container = if run_flags.get(index / 8).is_some_and(|flags| flags >> (index % 8) & 1 == 1) {
            let runs = u16::from_le_bytes(input.one("a run container")?);
            read_runs(input.many(runs.into(), "a run container")?).map_err(damaged)?
        } else if len <= MAX_ARRAY {
            let values: Box<[u16]> =
                input.many(len, "an array container")?.iter().map(|&v| u16::from_le_bytes(v)).collect();
            if !ascends(&values) {
                return Err(damaged("has values out of order"));
            }
            Container::Array(values)
        } else {
            let mut words = Box::new([0; WORDS]);
            for (word, &bytes) in words.iter_mut().zip(input.many(WORDS, "a bitmap container")?) {
                *word = u64::from_le_bytes(bytes);
            }
            Container::bitmap(words)
        };
        if container.len() != len {
            return Err(damaged(&format!("holds {} values but claims {len}", container.len())));
        }
        set.push(key, container);
    }
    Ok(())
}

/// Each run is its first value, and its length less one.
fn read_runs(pairs: &[[u8; 4]]) -> Result<Container, &'static str> {
    let (mut runs, mut end) = (Vec::with_capacity(pairs.len()), 0);
    for (first, more) in pairs.iter().map(halves) {
        if usize::from(first) < end {
            return Err("has runs that overlap or are out of order");
        }
        end = usize::from(first) + usize::from(more) + 1;
        if end > SPAN {
            return Err("has a run past its end");
        }
        runs.push(Run { first, last: first + more });
    }
    Ok(Container::Runs(runs.into()))
}

fn halves(&[a, b, c, d]: &[u8; 4]) -> (u16, u16) {
    (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]))
}

/// The bytes not yet read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn many<const N: usize>(&mut self, count: usize, what: &str) -> Result<&'a [[u8; N]], String> {
        let items = self.0.as_chunks::<N>().0.get(..count).ok_or_else(|| format!("the bitmap ends within {what}"))?;
        self.0 = &self.0[count * N..];
        Ok(items)
    }

    fn one<const N: usize>(&mut self, what: &str) -> Result<[u8; N], String> {
        Ok(self.many(1, what)?[0])
    }
}
