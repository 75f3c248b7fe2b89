//! The writer: what its footers hold, how it bounds row groups, and what it refuses.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Int32Type, Schema, TimeUnit};
use arrow::error::ArrowError;
use bytes::Bytes;
use nilas_parquet::{Codec, ParquetWriter, WriteOptions, WrittenFile, as_uuid};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, LogicalType};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// The file, and its rows as the `parquet` crate reads them.
fn write(batches: &[RecordBatch], options: WriteOptions) -> Result<(WrittenFile, RecordBatch), ArrowError> {
    let mut bytes = Vec::new();
    let mut writer = ParquetWriter::new(&mut bytes, batches[0].schema_ref(), options)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    let file = writer.finish()?;
    assert_eq!(file.size, bytes.len() as u64);
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap();
    let schema = reader.schema().clone();
    let read: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
    Ok((file, concat_batches(&schema, &read).unwrap()))
}

fn one(field: Field, column: ArrayRef) -> [RecordBatch; 1] {
    [RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![column]).unwrap()]
}

fn column(column: ArrayRef) -> [RecordBatch; 1] {
    one(Field::new("c", column.data_type().clone(), true), column)
}

#[test]
fn rows_keep_their_order_on_any_number_of_threads() {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter((0..70_000).map(|row| (row % 7 > 0).then_some(row))));
    let texts: ArrayRef = Arc::new(StringArray::from_iter_values((0..70_000).map(|row| format!("t{}", row % 5))));
    let batch = RecordBatch::try_from_iter([("a", numbers.clone()), ("b", texts), ("c", numbers)]).unwrap();
    for threads in [1, 3] {
        let options = WriteOptions { threads, row_group_rows: 50_000, ..Default::default() };
        let (file, read) = write(&[batch.slice(0, 9), batch.slice(9, 0), batch.slice(9, 69_991)], options).unwrap();
        assert_eq!(read, batch);
        let groups = file.metadata.row_groups();
        assert_eq!(groups.iter().map(|group| group.num_rows()).collect::<Vec<_>>(), [50_000, 20_000]);
        for chunk in groups.iter().flat_map(|group| group.columns()) {
            assert!(matches!(chunk.compression(), Compression::ZSTD(_)));
            assert!(chunk.statistics().unwrap().max_bytes_opt().is_some() && chunk.dictionary_page_offset().is_some());
            assert!(chunk.column_index_offset().is_some() && chunk.offset_index_offset().is_some());
        }
    }
}

#[test]
fn row_groups_are_bounded_in_bytes_within_one_batch() {
    let mut random = StdRng::seed_from_u64(1);
    let blobs = (0..2_000).map(|_| (0..1_000).map(|_| random.random()).collect::<Vec<u8>>());
    let batch = column(Arc::new(BinaryArray::from_iter_values(blobs)));
    let options = WriteOptions { row_group_bytes: 200_000, codec: Codec::None, ..Default::default() };
    let (file, read) = write(&batch, options).unwrap();
    assert_eq!(read, batch[0]);
    let sizes: Vec<_> = file.metadata.row_groups().iter().map(|group| group.compressed_size()).collect();
    assert!(sizes.len() < 13 && sizes.iter().all(|size| *size < 205_000), "{sizes:?}");
}

#[test]
fn uuids_and_field_ids_are_stored_at_any_depth() {
    let id = |field: Field, id: i32| field.with_metadata(HashMap::from([("PARQUET:field_id".into(), id.to_string())]));
    let item = Arc::new(as_uuid(id(Field::new("item", DataType::Utf8, true), 8)));
    let list = |first: &str| -> [RecordBatch; 1] {
        let texts = Arc::new(StringArray::from(vec![Some("left out by the slice"), Some(first), None]));
        let lists = ListArray::new(item.clone(), OffsetBuffer::from_lengths([1, 2]), texts, None).slice(1, 1);
        one(id(Field::new("c", lists.data_type().clone(), true), 7), Arc::new(lists))
    };
    let (file, read) = write(&list("00010203-0405-0607-0809-0a0b0c0d0e0f"), WriteOptions::default()).unwrap();
    let schema = file.metadata.file_metadata().schema_descr();
    let leaf = schema.column(0);
    assert_eq!((&*leaf.path().string(), leaf.logical_type_ref()), ("c.list.element", Some(&LogicalType::Uuid)));
    assert_eq!((schema.get_column_root(0).get_basic_info().id(), leaf.self_type().get_basic_info().id()), (7, 8));
    let items = read.column(0).as_list::<i32>().value(0);
    let bytes: Vec<u8> = (0..16).collect();
    assert_eq!(items.as_fixed_size_binary().iter().collect::<Vec<_>>(), [Some(&bytes[..]), None]);
    let error = write(&list("0001"), WriteOptions::default()).unwrap_err();
    assert!(error.to_string().ends_with("the column 'c' in Parquet: '0001' is not a UUID"), "{error}");
}

#[test]
fn types_that_parquet_lacks_become_ones_that_it_has() {
    let lists = [Some([Some(1), None]), None];
    let hundreds = Decimal128Array::from(vec![-12]).with_precision_and_scale(2, -2).unwrap();
    let item = Arc::new(Field::new("element", DataType::Int32, true));
    let cases: [(ArrayRef, DataType); 6] = [
        (Arc::new(TimestampSecondArray::from(vec![-1, 5])), DataType::Timestamp(TimeUnit::Millisecond, None)),
        (Arc::new(Time32SecondArray::from(vec![86_399])), DataType::Time32(TimeUnit::Millisecond)),
        (Arc::new(Date64Array::from(vec![-86_400_000])), DataType::Date32),
        (Arc::new(hundreds), DataType::Decimal128(4, 0)),
        (Arc::new(DictionaryArray::<Int32Type>::from_iter([Some("a"), None, Some("a")])), DataType::Utf8),
        (Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(lists, 2)), DataType::List(item)),
    ];
    for (array, stored) in cases {
        let (_, read) = write(&column(array.clone()), WriteOptions::default()).unwrap();
        assert_eq!(read.column(0), &cast(&array, &stored).unwrap());
    }
}

#[test]
fn what_would_change_is_refused() {
    let outgrown = Decimal128Array::from(vec![1 << 40]).with_precision_and_scale(5, 2).unwrap();
    let cases: [(ArrayRef, &str); 4] = [
        (Arc::new(outgrown), "too large"),
        (Arc::new(TimestampSecondArray::from(vec![i64::MAX])), "verflow"),
        (Arc::new(DurationSecondArray::from(vec![1])), "cannot hold the Duration(s)"),
        (Arc::new(StructArray::new_empty_fields(1, None)), "cannot hold the Struct()"),
    ];
    for (array, words) in cases {
        let error = write(&column(array), WriteOptions::default()).unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("column 'c'"), "{error}");
    }
}

#[test]
fn a_full_output_is_an_io_error() {
    let [batch] = column(Arc::new(Int64Array::from_iter_values(0..100)));
    let mut space = [0; 100];
    let mut writer = ParquetWriter::new(&mut space[..], batch.schema_ref(), WriteOptions::default()).unwrap();
    writer.write(&batch).unwrap();
    assert!(matches!(writer.finish(), Err(ArrowError::IoError(..))));
}
