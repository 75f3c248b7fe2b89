//! `KeyIndex` against a `HashMap`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use nilas_kernels::{KeyIndex, RowMask};
use rand::prelude::*;

type Key = Vec<Option<i64>>;

/// Different numbers become different values of `data_type`. The column is a slice of a longer one.
fn column(data_type: &DataType, numbers: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    let numbers: Vec<_> = [Some(0), None, Some(1)].into_iter().chain(numbers).collect();
    let texts = || numbers.iter().map(|n| n.map(|n| format!("{n:0width$}", width = (n % 30).unsigned_abs() as usize)));
    let array: ArrayRef = match data_type {
        DataType::Utf8View => Arc::new(texts().collect::<StringViewArray>()),
        DataType::BinaryView => Arc::new(texts().collect::<BinaryViewArray>()),
        DataType::FixedSizeBinary(16) => {
            let bytes = numbers.iter().map(|n| n.map(|n| i128::from(n).to_be_bytes()));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, 16).unwrap())
        }
        _ => cast(&Int64Array::from(numbers), data_type).unwrap(),
    };
    array.slice(3, array.len() - 3)
}

fn random_batch(types: &[DataType], domain: i64, rng: &mut StdRng) -> (Vec<Key>, Vec<ArrayRef>) {
    let (rows, nulls) = (*[0, 1, 70, 900, 5000].choose(rng).unwrap(), *[0.0, 0.0, 0.1].choose(rng).unwrap());
    let mut value = |data_type: &DataType| {
        let range = if *data_type == DataType::Boolean { 0..2 } else { -domain..domain };
        (!rng.random_bool(nulls)).then(|| rng.random_range(range))
    };
    let keys: Vec<Key> = (0..rows).map(|_| types.iter().map(&mut value).collect()).collect();
    let columns = types.iter().enumerate().map(|(place, t)| column(t, keys.iter().map(|key| key[place]))).collect();
    (keys, columns)
}

#[test]
fn survivors_match_a_hash_map() {
    use DataType::*;
    let shapes: [&[DataType]; 13] = [
        &[Int64],
        &[Int32],
        &[Date32],
        &[Timestamp(TimeUnit::Microsecond, None)],
        &[Float64],
        &[Boolean],
        &[Decimal128(20, 2)],
        &[Utf8View],
        &[BinaryView],
        &[FixedSizeBinary(16)],
        &[Int64, Int64],
        &[Utf8View, Float32],
        &[Boolean, Int32, BinaryView],
    ];
    for (shape, types) in shapes.into_iter().enumerate() {
        for domain in [3, 60, 6000] {
            let rng = &mut StdRng::seed_from_u64(shape as u64 + domain as u64);
            let (mut index, mut model) = (KeyIndex::new(types).unwrap(), HashMap::<Key, i64>::new());
            for step in 0..8 {
                let ((keys, columns), data_sequence) = (random_batch(types, domain, rng), rng.random_range(-2..6));
                let expected: RowMask = keys.iter().map(|key| model.get(key) <= Some(&data_sequence)).collect();
                assert!(index.survivors(&columns, data_sequence).unwrap() == expected, "{types:?} at step {step}");

                if step == 3 {
                    index.reserve(20_000);
                }
                let ((keys, columns), sequence) = (random_batch(types, domain, rng), rng.random_range(-1..6));
                index.insert(&columns, sequence).unwrap();
                for key in keys {
                    model.entry(key).and_modify(|newest| *newest = sequence.max(*newest)).or_insert(sequence);
                }
                assert_eq!(index.len(), model.len());
            }
            assert!(index.memory_size() > 12 * model.len());
        }
    }
}

#[test]
fn nans_match_each_other_and_the_two_zeros_do_not() {
    for float in [DataType::Float32, DataType::Float64] {
        for width in [1, 2] {
            let columns = |values: Vec<f64>| vec![cast(&Float64Array::from(values), &float).unwrap(); width];
            let mut index = KeyIndex::new(&vec![float.clone(); width]).unwrap();
            index.insert(&columns(vec![f64::NAN, -0.0]), 2).unwrap();
            let rows = columns(vec![-f64::NAN, f64::from_bits(0x7ffc_0000_0000_0001), -0.0, 0.0, f64::INFINITY]);
            assert_eq!(index.survivors(&rows, 1).unwrap(), [false, false, false, true, true].into_iter().collect());
        }
    }
}

#[test]
fn the_value_under_a_null_is_not_a_key() {
    let columns =
        |valid: Vec<bool>| [Arc::new(Int64Array::new(vec![7; valid.len()].into(), Some(valid.into()))) as ArrayRef];
    for valid in [true, false] {
        let mut index = KeyIndex::new(&[DataType::Int64]).unwrap();
        index.insert(&columns(vec![valid]), i64::MAX).unwrap();
        let found = index.survivors(&columns(vec![valid, !valid]), i64::MIN).unwrap();
        assert_eq!(found, [false, true].into_iter().collect());
    }
}

#[test]
fn a_wild_reservation_is_bounded() {
    let mut index = KeyIndex::new(&[DataType::Int64]).unwrap();
    index.reserve(usize::MAX);
    assert!(index.is_empty() && index.memory_size() < 100 << 20);
}

#[test]
fn other_columns_than_promised_are_refused() {
    assert!(KeyIndex::new(&[]).is_err());
    let list = DataType::new_list(DataType::Int32, true);
    assert!(KeyIndex::new(&[list]).unwrap_err().to_string().contains("List"));

    let mut index = KeyIndex::new(&[DataType::Int64, DataType::Int64]).unwrap();
    let nulls = |data_type, len| new_null_array(&data_type, len);
    for columns in [
        vec![],
        vec![nulls(DataType::Int64, 1), nulls(DataType::Int32, 1)],
        vec![nulls(DataType::Int64, 1), nulls(DataType::Int64, 2)],
    ] {
        assert!(index.insert(&columns, 1).is_err() && index.survivors(&columns, 0).is_err());
    }
    assert!(index.is_empty());
}
