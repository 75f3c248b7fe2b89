//! The proof that keys are contiguous against brute force, and the sets of keys that scans get.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Float64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use nilas_kernels::*;

fn column(values: impl IntoIterator<Item = Option<i128>>, data_type: &DataType) -> ArrayRef {
    let wide = values.into_iter().collect::<Decimal128Array>().with_precision_and_scale(38, 0).unwrap();
    let stored = if *data_type == DataType::Date32 { &DataType::Int32 } else { data_type };
    cast(&cast(&wide, stored).unwrap(), data_type).unwrap()
}

fn table(keys: &ArrayRef, bitmap_bytes: usize) -> JoinTable {
    let options = TableOptions { nulls_match: false, rows_needed: RowsNeeded::Always, bitmap_bytes, threads: 2 };
    JoinTable::new(std::slice::from_ref(keys), options).unwrap()
}

fn integer_types() -> Vec<(DataType, i128, i128)> {
    macro_rules! ends {
        ($($data_type:ident $type:ty),*) => { vec![$((DataType::$data_type, <$type>::MIN.into(), <$type>::MAX.into())),*] };
    }
    ends![Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64, Date32 i32]
}

#[test]
fn the_proof_holds_exactly_for_keys_without_a_gap_at_the_ends_of_every_type() {
    for (data_type, min, max) in integer_types() {
        let domain = [min, min + 1, min + 2, (min + max) / 2, (min + max) / 2 + 1, max - 2, max - 1, max];
        let probe = column(domain.map(Some).into_iter().chain([None]), &data_type);
        for (chosen, bitmap_bytes) in (0..256).flat_map(|chosen| [(chosen, 0), (chosen, usize::MAX)]) {
            let set: BTreeSet<i128> =
                (0..8).filter(|place| chosen >> place & 1 == 1).map(|place| domain[place]).collect();
            // A repeated key and a NULL, so that the rows alone could hide a gap.
            let keys = column(set.iter().chain(set.first()).map(|&key| Some(key)).chain([None]), &data_type);
            let table = table(&keys, bitmap_bytes);
            let summary = KeySummary {
                types: vec![(data_type.clone(), data_type.clone())],
                bounds: integer_bounds(&keys),
                distinct: Some(table.distinct()),
                rows: keys.len() as u64,
            };
            let gapless = set.iter().zip(set.iter().skip(1)).all(|(a, b)| a + 1 == *b);
            let expected = set.first().zip(set.last()).filter(|_| gapless).map(|(&first, &last)| first..=last);
            assert_eq!(filled_range(&summary), expected, "{data_type} {set:?}");

            let members: RowMask = domain.iter().map(|key| set.contains(key)).chain([false]).collect();
            let mut found = Vec::new();
            table.find(std::slice::from_ref(&probe), &mut found).unwrap();
            assert_eq!(JoinTable::matched(&found), members, "{data_type} {set:?}");
            assert!(expected.is_none_or(|range| within(&probe, &range) == members), "{data_type} {set:?}");
            if let Some(bitmap) = table.bitmap() {
                assert_eq!((bitmap.contains(&probe), bitmap.keys().collect()), (members, set));
            }
        }
    }
}

#[test]
fn the_proof_refuses_what_it_cannot_know() {
    let same = |data_type: DataType| vec![(data_type.clone(), data_type)];
    let proven = KeySummary { types: same(DataType::Int64), bounds: Some((5, 8)), distinct: Some(4), rows: 4 };
    assert_eq!(filled_range(&proven), Some(5..=8));
    let refused = [
        KeySummary { types: Vec::new(), ..proven.clone() },
        KeySummary { types: [same(DataType::Int64), same(DataType::Int64)].concat(), ..proven.clone() },
        KeySummary { types: same(DataType::Float64), ..proven.clone() },
        KeySummary { types: same(DataType::Utf8View), ..proven.clone() },
        KeySummary { types: vec![(DataType::Int32, DataType::Int64)], ..proven.clone() },
        KeySummary { bounds: None, ..proven.clone() },
        KeySummary { bounds: Some((8, 5)), ..proven.clone() },
        KeySummary { bounds: Some((8, 7)), distinct: Some(0), ..proven.clone() },
        KeySummary { bounds: Some((i64::MIN.into(), i64::MAX.into())), distinct: Some(0), ..proven.clone() },
        KeySummary { bounds: Some((i128::MIN, i128::MAX)), distinct: Some(0), ..proven.clone() },
        KeySummary { distinct: None, ..proven.clone() },
        KeySummary { distinct: Some(3), ..proven.clone() },
        KeySummary { distinct: Some(5), rows: 5, ..proven.clone() },
        KeySummary { rows: 3, ..proven.clone() },
    ];
    for summary in refused {
        assert_eq!(filled_range(&summary), None, "{summary:?}");
    }
}

#[test]
fn both_zeros_and_all_nans_join() {
    let keys: ArrayRef = Arc::new(Float64Array::from(vec![0.0, f64::NAN]));
    let mut found = Vec::new();
    table(&keys, 0).find(&[Arc::new(Float64Array::from(vec![-0.0, -f64::NAN, 1.0]))], &mut found).unwrap();
    assert_eq!(found, [1, 2, NO_ROW]);
}

#[test]
fn a_bloom_filter_holds_its_keys_and_few_others() {
    let texts = |numbers: std::ops::Range<u32>| -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(numbers.map(|n| format!("key {n}"))))
    };
    let bloom = KeyBloom::new(&texts(0..131_072), 2).unwrap();
    assert_eq!(bloom.may_contain(&texts(0..131_072)).unwrap().count(), 131_072);
    let strays = bloom.may_contain(&texts(200_000..300_000)).unwrap().count();
    assert!(strays < 2_000, "{strays}");
}
