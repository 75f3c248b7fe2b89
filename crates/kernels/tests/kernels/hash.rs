//! Hashing against a row-by-row twin, over every encoding, and the spread of its bits.
//!
//! The twin builds each row afresh as a plain array of one value, and hashes it with portable code.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::*;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas_kernels::{HashBuffer, Isa, NULL_HASH, Seed};
use rand::prelude::*;

const ROWS: usize = 300;

fn hashes(isa: Isa, seed: Seed, columns: &[ArrayRef]) -> Vec<u64> {
    HashBuffer::default().hash(isa, seed, columns).unwrap().to_vec()
}

/// Seeds take turns at the families of functions that this processor has.
fn fixed_seed(number: u64) -> Seed {
    Seed::fixed(if number.is_multiple_of(2) { Isa::best() } else { Isa::PORTABLE }, number)
}

fn one(array: impl Array + 'static) -> Vec<u64> {
    hashes(Isa::best(), fixed_seed(0), &[Arc::new(array)])
}

fn row_by_row(seed: Seed, columns: &[ArrayRef]) -> Vec<u64> {
    let alone = |column: &ArrayRef, row| take(column, &UInt32Array::from(vec![row]), None).unwrap();
    let row =
        |row| hashes(Isa::PORTABLE, seed, &columns.iter().map(|column| alone(column, row)).collect::<Vec<_>>())[0];
    (0..columns[0].len() as u32).map(row).collect()
}

/// No NULLs, a few or most, over values that stay in place beneath them.
fn nulls(rng: &mut StdRng) -> Option<NullBuffer> {
    let share = *[0.0, 0.02, 0.7].choose(rng).unwrap();
    (share > 0.0).then(|| (0..ROWS).map(|_| !rng.random_bool(share)).collect())
}

fn primitives<T: ArrowPrimitiveType>(rng: &mut StdRng, value: impl Fn(i64) -> T::Native) -> ArrayRef {
    let values = (0..ROWS).map(|_| value(rng.random_range(-20..20))).collect();
    Arc::new(PrimitiveArray::<T>::new(values, nulls(rng)))
}

fn strings(rng: &mut StdRng, longest: usize) -> ArrayRef {
    let text = |_| {
        let mut text = vec![b'a'; rng.random_range(0..=longest)];
        if let Some(letter) = text.choose_mut(rng) {
            *letter = *b"ab\0".choose(rng).unwrap();
        }
        String::from_utf8(text).unwrap()
    };
    let (offsets, bytes, _) = StringArray::from_iter_values((0..ROWS).map(text)).into_parts();
    Arc::new(StringArray::new(offsets, bytes, nulls(rng)))
}

fn field(name: &str, array: &ArrayRef) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

fn with_casts(plain: ArrayRef, types: &[DataType]) -> Vec<ArrayRef> {
    std::iter::once(plain.clone()).chain(types.iter().map(|to| cast(&plain, to).unwrap())).collect()
}

/// Groups of arrays that hold the same values, the plainest first.
fn families(rng: &mut StdRng) -> Vec<Vec<ArrayRef>> {
    use DataType::*;
    let texts = [LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView];
    let decimals = [Decimal32(9, 0), Decimal64(18, 0)];
    let integers = primitives::<Int64Type>(rng, |n| n);
    let mut families = vec![
        with_casts(integers.clone(), &[Int8, Int16, Int32, Timestamp(TimeUnit::Microsecond, None)]),
        with_casts(integers.clone(), &decimals),
        with_casts(primitives::<UInt64Type>(rng, |n| (n + 200) as u64), &[UInt8, UInt16, UInt32]),
        with_casts(primitives::<Decimal128Type>(rng, |n| (i128::from(n / 4) << 63) + i128::from(n % 4)), &[]),
        vec![primitives::<Decimal256Type>(rng, |n| {
            i256::from_parts(((n % 3) as u128) << 126, i128::from(n / 3) << ((n & 1) * 64))
        })],
        vec![primitives::<IntervalDayTimeType>(rng, |n| IntervalDayTime::new(n as i32 % 4, n as i32 / 4))],
        vec![primitives::<IntervalMonthDayNanoType>(rng, |n| {
            IntervalMonthDayNano::new(n as i32 % 3, n as i32 / 9, n / 3 % 3)
        })],
        vec![Arc::new(BooleanArray::new((0..ROWS).map(|_| rng.random::<bool>()).collect(), nulls(rng)))],
        vec![Arc::new(NullArray::new(ROWS))],
        with_casts(strings(rng, 12), &texts),
        with_casts(strings(rng, 70), &texts),
    ];
    families.extend([Float16, Float32, Float64].map(|float| vec![cast(&integers, &float).unwrap()]));
    for width in [1, 12, 13, 16, 40] {
        let bytes: Vec<u8> = (0..ROWS * width).map(|_| rng.random_bool(0.05).into()).collect();
        let fixed = FixedSizeBinaryArray::new(width as i32, bytes.into(), nulls(rng));
        families.push(with_casts(Arc::new(fixed), &[Binary, BinaryView]));
    }

    let (a, b) = (primitives::<Int32Type>(rng, |n| n as i32 % 2), strings(rng, 1));
    let fields = Fields::from(vec![field("a", &a), field("b", &b)]);
    families.push(vec![Arc::new(StructArray::new(fields.clone(), vec![a.clone(), b.clone()], nulls(rng)))]);
    families.push(vec![Arc::new(StructArray::new(fields[..1].into(), vec![a.clone()], nulls(rng)))]);
    let offsets = OffsetBuffer::<i32>::from_lengths((0..ROWS).map(|row| [0, 2, 1, 0, 0, 3][row % 6]));
    let item = field("item", &a);
    let list = Arc::new(ListArray::new(item.clone(), offsets.clone(), a.clone(), nulls(rng)));
    families.push(with_casts(list, &[LargeList(item.clone()), ListView(item.clone()), LargeListView(item.clone())]));
    let pairs = FixedSizeListArray::new(item.clone(), 2, arrow::compute::concat(&[&a, &a]).unwrap(), nulls(rng));
    families.push(with_casts(Arc::new(pairs), &[List(item)]));
    let keys: ArrayRef = Arc::new(Int32Array::from_iter_values((0..ROWS as i32).map(|row| row % 4)));
    let entries =
        StructArray::from(vec![(Arc::new(Field::new("key", Int32, false)), keys), (field("value", &b), b.clone())]);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    families.push(vec![Arc::new(MapArray::new(entry, offsets, entries, nulls(rng), false))]);
    families
}

/// Rows of `values` picked in runs: plain, as dictionaries and as run-end arrays.
fn encodings(values: &ArrayRef, picks: &Int16Array) -> Vec<ArrayRef> {
    let rows: Vec<_> = picks.iter().collect();
    let (mut ends, mut heads) = (Vec::new(), Vec::new());
    for run in rows.chunk_by(|a, b| a == b) {
        ends.push(ends.last().unwrap_or(&0) + run.len() as i32);
        heads.push(run[0]);
    }
    let heads = Int16Array::from(heads);
    let dictionary = |keys: &Int16Array| DictionaryArray::new(keys.clone(), values.clone());
    // Any number may lie under a NULL key.
    let wild = UInt64Array::new(
        rows.iter().map(|row| row.map_or(u64::MAX, |key| key as u64)).collect(),
        picks.nulls().cloned(),
    );
    let ends = Int32Array::from(ends);
    vec![
        take(values, picks, None).unwrap(),
        Arc::new(dictionary(picks)),
        Arc::new(DictionaryArray::new(wild, values.clone())),
        Arc::new(RunArray::try_new(&ends, &take(values, &heads, None).unwrap()).unwrap()),
        Arc::new(RunArray::try_new(&ends, &dictionary(&heads)).unwrap()),
    ]
}

#[test]
fn every_encoding_and_slice_agrees_with_the_row_by_row_twin() {
    for round in 0..6 {
        let (rng, seed) = (&mut StdRng::seed_from_u64(round), fixed_seed(round));
        for family in families(rng) {
            let mut picks = Vec::new();
            while picks.len() < ROWS {
                let pick = (round % 2 == 0 || rng.random_bool(0.9)).then(|| rng.random_range(0..ROWS as i16));
                picks.extend(std::iter::repeat_n(pick, rng.random_range(1..5)));
            }
            let picks = Int16Array::from(picks).slice(0, ROWS);
            let direct = row_by_row(seed, &family[..1]);
            let picked: Vec<_> = picks.iter().map(|pick| pick.map_or(NULL_HASH, |row| direct[row as usize])).collect();
            for array in &family {
                let encoded = encodings(array, &picks).into_iter().map(|array| (array, &picked));
                for (array, expected) in encoded.chain([(array.clone(), &direct)]) {
                    let start = rng.random_range(0..ROWS);
                    for (start, len) in [(0, ROWS), (start, rng.random_range(0..=ROWS - start)), (start, 0)] {
                        for isa in Isa::supported() {
                            let found = hashes(isa, seed, &[array.slice(start, len)]);
                            assert!(found == expected[start..][..len], "{} from {start} on {isa:?}", array.data_type());
                        }
                    }
                }
            }
        }
    }
}

fn assert_same_hash_means_same_row(columns: &[ArrayRef], hashes: &[u64]) {
    let options = FormatOptions::new().with_null("NULL");
    let texts: Vec<_> = columns.iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let (mut by_hash, mut by_row) = (HashMap::new(), HashMap::new());
    for (row, hash) in hashes.iter().enumerate() {
        let row: Vec<_> = texts.iter().map(|text| text.value(row).to_string()).collect();
        assert_eq!(by_hash.entry(hash).or_insert(row.clone()), &row);
        assert_eq!(*by_row.entry(row).or_insert(hash), hash);
    }
}

#[test]
fn rows_hash_alike_exactly_when_they_are_equal() {
    let mut buffer = HashBuffer::default();
    for round in 0..6 {
        let (rng, seed) = (&mut StdRng::seed_from_u64(round), fixed_seed(round));
        let arrays: Vec<_> = families(rng).into_iter().map(|family| family[0].clone()).collect();
        for array in &arrays {
            let found = buffer.hash(Isa::best(), seed, std::slice::from_ref(array)).unwrap();
            assert_same_hash_means_same_row(std::slice::from_ref(array), found);
            let nulls = array.logical_nulls().unwrap_or(NullBuffer::new_valid(ROWS));
            assert!(found.iter().map(|&hash| hash != NULL_HASH).eq(nulls.iter()), "{}", array.data_type());

            let len = rng.random_range(1..ROWS);
            let columns = [array, arrays.choose(rng).unwrap(), arrays.choose(rng).unwrap()].map(|a| a.slice(1, len));
            let expected = row_by_row(seed, &columns);
            assert_same_hash_means_same_row(&columns, &expected);
            for isa in Isa::supported() {
                assert_eq!(buffer.hash(isa, seed, &columns).unwrap(), expected);
            }
        }
    }
}

#[test]
fn unions_hash_the_member_that_they_select() {
    let fields = UnionFields::try_new([3, 7], ["a", "b"].map(|name| Field::new(name, DataType::Int32, true))).unwrap();
    let union = |offsets: Option<Vec<i32>>, members: [Vec<Option<i32>>; 2]| {
        let members = members.map(|values| Arc::new(Int32Array::from(values)) as ArrayRef).to_vec();
        UnionArray::try_new(fields.clone(), vec![3, 7, 3, 7].into(), offsets.map(Into::into), members).unwrap()
    };
    let sparse = union(None, [vec![Some(1), None, Some(1), Some(9)], vec![Some(5), Some(1), Some(6), None]]);
    let dense = union(Some(vec![0, 0, 1, 1]), [vec![Some(1), Some(1)], vec![Some(1), None]]);
    let found = one(sparse.clone());
    assert_eq!((found[0], found[3]), (found[2], NULL_HASH));
    assert_ne!(found[0], found[1]);
    assert_eq!(one(sparse.slice(1, 3)), found[1..]);
    assert_eq!(one(dense.slice(1, 3)), found[1..]);
}

#[test]
fn zeros_hash_alike_and_so_do_nans() {
    let doubles: ArrayRef = Arc::new(Float64Array::from(
        [0.0, -0.0, f64::NAN, -f64::NAN, f64::from_bits(0x7ffc_0000_0000_0001), f64::INFINITY, f64::NEG_INFINITY]
            .repeat(20),
    ));
    for float in [DataType::Float16, DataType::Float32, DataType::Float64] {
        for isa in Isa::supported() {
            let found = hashes(isa, Seed::random(), &[cast(&doubles, &float).unwrap()]);
            assert_eq!((found[1], found[3], found[4]), (found[0], found[2], found[2]));
            assert_eq!(found.iter().collect::<HashSet<_>>().len(), 4);
        }
    }
}

#[test]
fn each_seed_gives_other_hashes() {
    let column: [ArrayRef; 1] = [Arc::new(Int64Array::from(vec![0]))];
    let found: HashSet<_> = (0..100).map(|_| hashes(Isa::best(), Seed::random(), &column)).collect();
    assert_eq!(found.len(), 100);
}

#[test]
fn missing_and_uneven_columns_are_refused() {
    let error = |columns: &[ArrayRef]| {
        HashBuffer::default().hash(Isa::best(), Seed::random(), columns).unwrap_err().to_string()
    };
    assert!(error(&[]).contains("no key column"));
    assert!(error(&[Arc::new(NullArray::new(1)), Arc::new(NullArray::new(2))]).contains("1 and 2 rows"));
}

/// Ten bits from the bottom, the middle and the top must each fill their buckets as chance would.
fn assert_spread(columns: &[ArrayRef], seed: u64, what: &str) {
    let found = hashes(Isa::best(), fixed_seed(seed), columns);
    for shift in [0, 27, 54] {
        let mut buckets = [0.0; 1024];
        found.iter().for_each(|hash| buckets[(hash >> shift) as usize % 1024] += 1.0);
        let mean = found.len() as f64 / 1024.0;
        let chi_squared: f64 = buckets.iter().map(|count| (count - mean) * (count - mean) / mean).sum();
        // Chance gives 1,023 with a deviation of 45.
        assert!(chi_squared < 1300.0, "{what}, bits from {shift}: {chi_squared}");
    }
    assert_eq!(found.iter().collect::<HashSet<_>>().len(), found.len(), "{what}");
}

#[test]
fn regular_keys_spread_over_low_and_high_bits() {
    let integers =
        |value: &dyn Fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..8192).map(value))) as ArrayRef;
    for stride in (0..=50).map(|shift| 1 << shift).chain([-1, 3, 1000, 86_400_000_000, (1 << 32) + 1]) {
        assert_spread(&[integers(&|n| n * stride)], stride as u64, &format!("stride {stride}"));
    }
    for seed in 0..4 {
        assert_spread(&[integers(&|n| n % 90), integers(&|n| n / 90)], seed, "a grid");
        let (b, c) = (integers(&|n| n / 20 % 20), integers(&|n| n / 400));
        let pair = StructArray::from(vec![(field("b", &b), b), (field("c", &c), c)]);
        assert_spread(&[integers(&|n| n % 20), Arc::new(pair)], seed, "a column beside a struct");
        assert_spread(&[integers(&|n| n), integers(&|n| n)], seed, "equal columns");
        assert_spread(&[integers(&|n| n), integers(&|_| 0)], seed, "a constant column");
        assert_spread(&[Arc::new(Decimal128Array::from_iter_values((0..8192).map(|n| n << 64)))], seed, "decimals");
        let digits = (0..8192).map(|n| Some([n % 20, n / 20 % 20, n / 400].map(Some)));
        assert_spread(&[Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(digits))], seed, "lists");
        for width in [4, 8, 12, 13, 16, 17, 32, 33, 64, 65, 100, 300] {
            let right = StringArray::from_iter_values((0..8192).map(|n| format!("{n:0width$}")));
            let left = StringArray::from_iter_values((0..8192).map(|n| format!("{n:<width$}")));
            assert_spread(&[Arc::new(right)], seed, &format!("{width} digits"));
            assert_spread(&[Arc::new(left)], seed, &format!("{width} padded"));
        }
    }
}

#[test]
fn each_bit_of_an_integer_flips_each_bit_of_its_hash_half_the_time() {
    let rng = &mut StdRng::seed_from_u64(0);
    let values: Vec<u64> = (0..1000).map(|_| rng.random()).collect();
    let before = one(UInt64Array::from(values.clone()));
    for input in 0..64 {
        let after = one(UInt64Array::from_iter_values(values.iter().map(|value| value ^ 1 << input)));
        for output in 0..64 {
            let flips = before.iter().zip(&after).filter(|&(a, b)| (a ^ b) >> output & 1 == 1).count();
            assert!((400..600).contains(&flips), "bit {input} flips bit {output} {flips} times");
        }
    }
}

#[test]
fn every_byte_of_a_binary_counts_and_so_do_its_place_and_the_length() {
    let mut values = Vec::new();
    for len in 0..=200 {
        values.push(vec![0; len]);
        for (place, bit) in (0..len).flat_map(|place| [(place, 1), (place, 0x80)]) {
            values.push((0..len).map(|at| if at == place { bit } else { 0 }).collect());
        }
    }
    let column: [ArrayRef; 1] = [Arc::new(BinaryArray::from_iter_values(&values))];
    for seed in 0..4 {
        let found = hashes(Isa::best(), fixed_seed(seed), &column);
        assert_eq!(found.iter().collect::<HashSet<_>>().len(), values.len(), "seed {seed}");
    }
}
