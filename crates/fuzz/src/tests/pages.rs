//! Pages that a reader would follow for ever, into all memory, or into text that is not UTF-8.

use arrow::array::{Array, ArrayRef};
use nilas_kernels::RowMask;
use nilas_parquet::Parquet;
use nilas_scan::{ErrorKind, FileFormat, Result};
use parquet::basic::Encoding;
use parquet::schema::parser::parse_message_type;

use crate::pages::sketch::{Draft, Kind, Sketch};
use crate::scratch::Scratch;
use crate::tables::long;

const LIST: &str = "optional group l (LIST) { repeated group list { optional int32 element; } }";

/// A run of `len` times `value`. Its header is twice the length, as Avro's form of a positive number is.
fn run(len: u32, value: u8) -> Vec<u8> {
    [long(len.into()), vec![value]].concat()
}

/// A page that claims `count` values, and more rows than any test skips.
fn page(kind: Kind, count: u32, levels: [Vec<u8>; 2]) -> Draft {
    Draft { leaf: 0, kind, encoding: Encoding::PLAIN, counts: [count, 0, count], levels, values: Vec::new() }
}

/// One row of a column of `rows` rows.
fn read(column: &str, rows: u32, pages: &[Draft], row: usize) -> Result<ArrayRef> {
    let column = parse_message_type(&format!("message m {{ {column} }}")).unwrap().get_fields()[0].clone();
    let (scratch, sketch) = (Scratch::new(), Sketch { column, rows: rows as usize, pages: pages.to_vec() });
    let file = Parquet.open(&scratch.write("a.parquet", &sketch.file()), &scratch.context)?;
    file.column(0, 0)?.read(row, &RowMask::filled(1, true))
}

#[track_caller]
fn refused(result: Result<ArrayRef>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

#[test]
fn a_skip_ends_where_repetition_levels_run_out() {
    for kind in [Kind::V1, Kind::V2] {
        let with = |repetition| read(LIST, 10, &[page(kind, 10, [repetition, run(10, 0)])], 5);
        assert!(with(run(10, 0)).unwrap().is_null(0));
        refused(with(run(2, 0)), ErrorKind::Damaged, "ends before its values do");
    }
}

#[test]
fn a_run_that_other_readers_take_in_another_way_is_refused() {
    let with = |levels| read("optional int32 n;", 8, &[page(Kind::V1, 8, [Vec::new(), levels])], 0);
    assert!(with(run(8, 0)).unwrap().is_null(0));
    refused(with([run(0, 1), run(8, 0)].concat()), ErrorKind::Damaged, "a run that is empty");
    // The values of 2^29 packed groups are none, if they are counted in 32 bits.
    refused(with(vec![0x81, 0x80, 0x80, 0x80, 0x04, 0]), ErrorKind::Damaged, "longer than any page");
}

#[test]
fn nested_json_must_be_utf8() {
    let with = |byte| {
        let page = Draft { values: vec![1, 0, 0, 0, byte], ..page(Kind::V1, 1, [Vec::new(), run(1, 2)]) };
        read("optional group s { optional binary j (JSON); }", 1, &[page], 0)
    };
    assert!(with(b'1').unwrap().is_valid(0));
    refused(with(0xff), ErrorKind::Damaged, "UTF");
}

#[test]
fn runs_of_levels_and_booleans_count_against_the_memory_limit() {
    let nulls = |rows| read("optional int32 n;", rows, &[page(Kind::V1, rows, [Vec::new(), run(rows, 0)])], 0);
    assert!(nulls(1 << 20).unwrap().is_null(0));
    refused(nulls(1 << 30), ErrorKind::Memory, "a Parquet page");

    let booleans = |rows| {
        let values = [(run(rows, 1).len() as u32).to_le_bytes().to_vec(), run(rows, 1)].concat();
        let page = Draft { encoding: Encoding::RLE, values, ..page(Kind::V1, rows, Default::default()) };
        read("required boolean b;", rows, &[page], 0)
    };
    assert!(booleans(1 << 10).unwrap().is_valid(0));
    refused(booleans(1 << 26), ErrorKind::Memory, "a Parquet page");
}

#[test]
fn shared_prefixes_count_against_the_memory_limit() {
    const LEN: i64 = 1 << 20;
    // `count` integers in blocks of 128 with one part each: the first, and then steps of 32 bits.
    let deltas = |count: u8, first: i64, second: i64| {
        let mut steps = vec![0u8; 128 * 4];
        steps[..4].copy_from_slice(&((second - first) as i32).to_le_bytes());
        [vec![0x80, 1, 1, count], long(first), vec![0, 32], steps].concat()
    };
    for (column, definition) in [("required binary b;", 0), ("optional group s { required binary b; }", 1)] {
        let copies = |count: u8| {
            let values = [deltas(count, 0, LEN), deltas(count, LEN, 0), vec![b'a'; LEN as usize]].concat();
            let levels = page(Kind::V1, count.into(), [Vec::new(), run(count.into(), definition)]);
            read(column, count.into(), &[Draft { encoding: Encoding::DELTA_BYTE_ARRAY, values, ..levels }], 1)
        };
        assert!(copies(2).unwrap().is_valid(0));
        refused(copies(100), ErrorKind::Memory, "a Parquet page");
    }
}

#[test]
fn the_elements_of_one_batch_count_against_the_memory_limit() {
    // Each page holds 3,000 NULLs, which take 30 MB.
    let column = "optional group l (LIST) { repeated group list { optional fixed_len_byte_array(10000) element; } }";
    let with = |first_level| page(Kind::V1, 3_000, [[run(1, first_level), run(2_999, 1)].concat(), run(3_000, 2)]);
    let one_list: Vec<_> = (0..20).map(|index| with(u8::from(index != 0))).collect();
    refused(read(column, 1, &one_list, 0), ErrorKind::Memory, "the elements of Parquet lists");
    // What is skipped does not count.
    assert!(read(column, 20, &vec![with(0); 20], 19).unwrap().is_valid(0));
}
