//! Reading and filtering under random masks and spans, against the arrays that were written.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{IntervalDayTime, IntervalMonthDayNano, IntervalMonthDayNanoType};
use nilas_scan::{Context, Counter};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::Rng;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::{open, open_in, read_all, write};

pub fn properties(rng: &mut StdRng) -> WriterProperties {
    let codecs =
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4, Compression::ZSTD(Default::default())];
    WriterProperties::builder()
        .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][rng.random_range(0..2)])
        .set_compression(codecs[rng.random_range(0..codecs.len())])
        .set_dictionary_enabled(rng.random_bool(0.8))
        .set_dictionary_page_size_limit([600, 1 << 20][rng.random_range(0..2)])
        .set_write_batch_size(rng.random_range(1..100))
        .set_data_page_row_count_limit(rng.random_range(20..1500))
        .build()
}

#[test]
fn any_span_reads_and_filters_as_written_under_any_mask() {
    crate::suite::run(60, |columns, rng| open(&write(columns, properties(rng))).unwrap());
}

#[test]
fn pages_without_a_wanted_row_are_not_decompressed() {
    let properties = WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(100).build();
    let context = Arc::new(Context::default());
    let file =
        open_in(&write(vec![("n", Arc::new(Int64Array::from_iter_values(0..1000)))], properties), &context).unwrap();
    let values = file.column(0, 0).unwrap().read(0, &(0..1000).map(|row| row == 250 || row == 777).collect()).unwrap();
    assert_eq!(values.as_ref(), &Int64Array::from(vec![250, 777]));
    assert_eq!([Counter::PagesRead, Counter::PagesSkipped].map(|counter| context.counters.get(counter)), [2, 8]);
}

#[test]
fn a_page_is_decompressed_only_as_far_as_its_last_wanted_row() {
    const PAGE: usize = 40_000;
    let rng = &mut StdRng::seed_from_u64(0);
    for (version, null) in [(WriterVersion::PARQUET_1_0, None), (WriterVersion::PARQUET_2_0, Some(PAGE + 9))] {
        let values: Int64Array =
            (0..3 * PAGE).map(|row| (Some(row) != null).then(|| rng.random_range(0..999))).collect();
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false)
            .set_encoding(parquet::basic::Encoding::PLAIN)
            .set_write_batch_size(PAGE)
            .set_data_page_row_count_limit(PAGE);
        let context = Arc::new(Context::default());
        let file = open_in(&write(vec![("n", Arc::new(values.clone()))], properties.build()), &context).unwrap();
        let mut reader = file.column(0, 0).unwrap();
        // The same span again wants rows that the first reading left out.
        for (rows, cut_short) in
            [([0, PAGE + 20, 2 * PAGE + 30_000], null.map_or(3, |_| 1)), ([1, PAGE - 1, 3 * PAGE - 1], 0)]
        {
            let before = context.counters.get(Counter::PagesCutShort);
            let read = reader.read(0, &(0..3 * PAGE).map(|row| rows.contains(&row)).collect()).unwrap();
            assert_eq!(read.as_ref(), &Int64Array::from_iter_values(rows.map(|row| values.value(row))));
            assert_eq!(context.counters.get(Counter::PagesCutShort) - before, cut_short);
        }
    }
}

#[test]
fn intervals_keep_their_months() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut bytes =
        write(vec![("i", Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(77, 88)])))], properties);
    let months = bytes.windows(12).position(|stored| stored == [0, 0, 0, 0, 77, 0, 0, 0, 88, 0, 0, 0]).unwrap();
    bytes[months] = 14;
    let values = read_all(open(&bytes).unwrap().as_ref()).unwrap();
    assert_eq!(
        values[0].as_primitive::<IntervalMonthDayNanoType>().value(0),
        IntervalMonthDayNano::new(14, 77, 88_000_000)
    );
}
