//! Turns key columns into the words that are grouped, and the groups' words back into columns.
//!
//! A value of up to 64 bits is one word, one of 128 bits two, and a string the number that it is
//! given. A NULL's words are zero, and it sets its column's bit in a last word, which is added
//! when the first NULL comes. As in DataFusion, `-0.0` groups with `0.0`, and NaNs by their bits.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanArray, Int64Array, UInt32Array, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{ArrowNativeType, DataType, FieldRef, UInt32Type};
use datafusion::error::Result;
use nilas_kernels::{Isa, StringIds};

/// Marks a dictionary entry that no row has used yet.
const UNSEEN: i64 = -1;

/// Whether these can be keys: flat types of known widths, and no more than one word has bits.
pub(super) fn covers(keys: &[FieldRef]) -> bool {
    use DataType::*;
    let is_covered = |key: &DataType| match key {
        Boolean | Decimal128(..) => true,
        Float16 | Interval(_) => false,
        _ => view_type(key).is_some() || key.primitive_width().is_some_and(|bytes| bytes <= 8),
    };
    keys.len() <= 64 && keys.iter().all(|key| is_covered(key.data_type()))
}

fn view_type(of: &DataType) -> Option<DataType> {
    match of {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Some(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Some(DataType::BinaryView),
        _ => None,
    }
}

/// The key columns of one table.
pub(super) struct Keys {
    columns: Vec<(DataType, Option<Strings>)>,
    has_nulls: bool,
}

struct Strings {
    view_type: DataType,
    ids: StringIds,
    /// The latest dictionary, and the number of each of its entries.
    dictionary: Option<ArrayRef>,
    entries: Vec<i64>,
}

impl Keys {
    pub(super) fn new(fields: &[FieldRef]) -> Self {
        let strings =
            |view_type| Strings { view_type, ids: StringIds::default(), dictionary: None, entries: Vec::new() };
        let column = |field: &FieldRef| (field.data_type().clone(), view_type(field.data_type()).map(strings));
        Self { columns: fields.iter().map(column).collect(), has_nulls: false }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.columns.iter().filter_map(|(_, strings)| Some(strings.as_ref()?.ids.memory_size())).sum()
    }

    pub(super) fn words(&mut self, columns: &[ArrayRef]) -> Result<Vec<ScalarBuffer<i64>>> {
        let (mut words, rows) = (Vec::with_capacity(columns.len() + 1), columns[0].len());
        let mut null_bits = self.has_nulls.then(|| vec![0; rows]);
        for (index, ((_, strings), column)) in self.columns.iter_mut().zip(columns).enumerate() {
            let (first, nulls) = (words.len(), column.logical_nulls().filter(|nulls| nulls.null_count() > 0));
            match strings {
                Some(strings) => words.push(strings.numbers(column, nulls.as_ref())?.into()),
                None => push_fixed(column, &mut words),
            }
            let Some(nulls) = nulls else { continue };
            let missing = !nulls.inner();
            for word in &mut words[first..] {
                let mut values = Vec::from(std::mem::take(word));
                missing.set_indices().for_each(|row| values[row] = 0);
                *word = values.into();
            }
            let bits = null_bits.get_or_insert_with(|| vec![0; rows]);
            missing.set_indices().for_each(|row| bits[row] |= 1 << index);
        }
        self.has_nulls = null_bits.is_some();
        words.extend(null_bits.map(ScalarBuffer::from));
        Ok(words)
    }

    /// The columns of the groups whose words are `words`.
    pub(super) fn into_columns(self, mut words: Vec<Vec<i64>>) -> Result<Vec<ArrayRef>> {
        let null_bits = words.pop_if(|_| self.has_nulls);
        let mut words = words.into_iter();
        let column = |(index, (data_type, strings)): (usize, (DataType, Option<Strings>))| -> Result<ArrayRef> {
            let word = words.next().unwrap_or_default();
            let valid = |bits: &Vec<i64>| BooleanBuffer::collect_bool(bits.len(), |row| bits[row] >> index & 1 == 0);
            let nulls = null_bits.as_ref().map(valid).map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0);
            if let Some(strings) = strings {
                let values = take(&strings.ids.into_values(), &Int64Array::new(word.into(), nulls), None)?;
                return Ok(cast(&values, &data_type)?);
            }
            let rows = word.len();
            let values: Buffer = match data_type.primitive_width() {
                None => return Ok(Arc::new(BooleanArray::new(word.iter().map(|&bit| bit != 0).collect(), nulls))),
                Some(1) => word.iter().map(|&value| value as i8).collect::<Vec<_>>().into(),
                Some(2) => word.iter().map(|&value| value as i16).collect::<Vec<_>>().into(),
                Some(4) => word.iter().map(|&value| value as i32).collect::<Vec<_>>().into(),
                Some(8) => word.into(),
                Some(_) => {
                    let whole = |(high, low): (i64, i64)| (i128::from(high) << 64).wrapping_add(low.into());
                    word.into_iter().zip(words.next().unwrap_or_default()).map(whole).collect::<Vec<_>>().into()
                }
            };
            Ok(make_array(ArrayData::builder(data_type).len(rows).add_buffer(values).nulls(nulls).build()?))
        };
        self.columns.into_iter().enumerate().map(column).collect()
    }
}

/// The values of a primitive array, as any type of their width.
pub(crate) fn natives<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn push_fixed(column: &ArrayRef, words: &mut Vec<ScalarBuffer<i64>>) {
    fn each<T: ArrowNativeType>(column: &ArrayRef, word: impl Fn(T) -> i64) -> ScalarBuffer<i64> {
        let values = natives::<T>(column);
        let words: Vec<i64> = Isa::best().vectorised(
            #[inline(always)]
            || values.iter().map(|&value| word(value)).collect(),
        );
        words.into()
    }
    let word = match (column.data_type(), column.data_type().primitive_width()) {
        (DataType::Float32, _) => each(column, |bits: i32| if bits == i32::MIN { 0 } else { bits.into() }),
        (DataType::Float64, _) => each(column, |bits: i64| if bits == i64::MIN { 0 } else { bits }),
        (_, None) => column.as_boolean().values().iter().map(i64::from).collect(),
        (_, Some(1)) => each::<i8>(column, i64::from),
        (_, Some(2)) => each::<i16>(column, i64::from),
        (_, Some(4)) => each::<i32>(column, i64::from),
        (_, Some(8)) => natives(column),
        (_, Some(_)) => {
            // The low word is signed, so the high one is zero for every value that fits in 64 bits.
            words.push(each(column, |value: i128| (value.wrapping_sub((value as i64).into()) >> 64) as i64));
            each(column, |value: i128| value as i64)
        }
    };
    words.push(word);
}

impl Strings {
    fn numbers(&mut self, column: &ArrayRef, nulls: Option<&NullBuffer>) -> Result<Vec<i64>> {
        let Some(coded) = column.as_dictionary_opt::<UInt32Type>() else {
            return Ok(self.ids.assign(Isa::best(), &cast(column, &self.view_type)?)?);
        };
        let (codes, dictionary) = (coded.keys().values(), coded.values());
        if !self.dictionary.as_ref().is_some_and(|known| Arc::ptr_eq(known, dictionary)) {
            self.dictionary = Some(dictionary.clone());
            self.entries.clear();
            self.entries.resize(dictionary.len(), UNSEEN);
        }
        let look_up = |entries: &[i64]| {
            // A NULL's code may be anything.
            let numbers: Vec<_> = codes.iter().map(|&code| entries.get(code as usize).copied().unwrap_or(0)).collect();
            let all = numbers.iter().fold(0, |all, number| all | number);
            (numbers, all == UNSEEN)
        };
        let (numbers, any_unseen) = look_up(&self.entries);
        if !any_unseen {
            return Ok(numbers);
        }
        let mut unseen = Vec::new();
        for (row, &code) in codes.iter().enumerate() {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) && self.entries[code as usize] == UNSEEN {
                self.entries[code as usize] = 0;
                unseen.push(code);
            }
        }
        let unseen = UInt32Array::from(unseen);
        let numbers = self.ids.assign(Isa::best(), &take(dictionary, &unseen, None)?)?;
        unseen.values().iter().zip(numbers).for_each(|(&code, number)| self.entries[code as usize] = number);
        Ok(look_up(&self.entries).0)
    }
}
