//! Files of many pieces, the cache, the limits, and random text against the `csv` crate.

use std::sync::Arc;

use nilas_kernels::RowMask;
use nilas_scan::{Context, Counter, FileFormat};
use nilas_text::Argument::Flag;
use nilas_text::TextFormat;
use rand::prelude::*;
use tempfile::TempDir;

use crate::support::*;

/// With notes of about a kilobyte, these make seven pieces.
const ROWS: usize = 7000;

fn note(row: usize) -> String {
    format!("{row},\"é\"\r\n{}", "x".repeat(900 + row % 97))
}

/// Each row takes two lines.
fn sheet() -> String {
    let rows = (0..ROWS).map(|row| format!("{row},{row},\"{}\"\r\n", note(row).replace('"', "\"\"")));
    format!("id,code,note\r\n{}", rows.collect::<String>())
}

#[test]
fn pieces_are_read_in_any_order_and_under_any_mask() {
    let (folder, context, sheet) = (TempDir::new().unwrap(), Arc::new(Context::default()), sheet());
    let row = |row| serde_json::json!({ "id": row, "note": note(row) });
    let array = serde_json::to_vec_pretty(&(0..ROWS).map(row).collect::<Vec<_>>()).unwrap();
    let files = [
        (TextFormat::csv(), sheet.clone().into_bytes()),
        (TextFormat::csv(), zstd::encode_all(sheet.as_bytes(), 1).unwrap()),
        (TextFormat::csv(), encoding_rs::WINDOWS_1252.encode(&sheet).0.into_owned()),
        (TextFormat::json(), array),
    ];
    for (index, (mut format, bytes)) in files.into_iter().enumerate() {
        format.set("encoding", text(if index == 2 { "windows-1252" } else { "utf-8" })).unwrap();
        let file = format.open(&write(&folder, &index.to_string(), bytes), &context).unwrap();
        let groups = file.row_groups();
        assert_eq!((groups.len(), groups.iter().sum()), (7, ROWS));
        for group in [1, 0, 6, 4, 0, 2, 3, 5] {
            let (first, mask) = (groups[..group].iter().sum::<usize>(), (5..groups[group]).map(|row| row % 3 == 0));
            let mask: RowMask = mask.collect();
            let rows = (5..groups[group]).filter(|row| row % 3 == 0).map(|row| first + row);
            let notes = file.column(group, file.schema().index_of("note").unwrap()).unwrap().read(5, &mask).unwrap();
            assert!(shown(&notes) == rows.map(note).collect::<Vec<_>>(), "file {index}, piece {group}");
        }
    }
}

#[test]
fn the_last_row_counts_as_much_as_the_first() {
    let table = csv(sheet() + "0.5,007,x").unwrap();
    assert_eq!(table.columns, ["id Float64", "code Utf8View", "note Utf8View"]);
    assert_eq!(table.rows[ROWS], "0.5|007|x");
    assert_refused(csv(sheet() + "1,2\r\n"), &[&format!("line {} ", 2 * ROWS + 2)]);
    let mut late = sheet().replace('é', "e").into_bytes();
    late.extend(b"1,2,Stra\xdfe in K\xf6ln");
    assert_eq!(csv(late).unwrap().rows[ROWS], "1|2|Straße in Köln");
}

#[test]
fn a_file_is_surveyed_once_for_each_version() {
    let (folder, context) = (TempDir::new().unwrap(), Arc::new(Context::default()));
    let open = |path: &str| TextFormat::csv().open(path, &context).unwrap();
    let path = write(&folder, "t.csv", "a\n1\n");
    let (bound, _) = TextFormat::csv().for_table(std::slice::from_ref(&path), &context).unwrap().unwrap();
    let file = open(&path);
    assert_eq!(context.counters.get(Counter::BytesRead), 4);
    assert_eq!([group_rows(&*file, 0).unwrap(), group_rows(&*file, 0).unwrap()], [["1"], ["1"]]);
    assert_eq!(context.counters.get(Counter::BytesRead), 8, "values are read each time");

    write(&folder, "t.csv", "a\nxy\n");
    assert_eq!(group_rows(&*open(&path), 0).unwrap(), ["xy"]);
    assert_says(&bound.open(&path, &context).err().unwrap().to_string(), &["t.csv", "changed"]);
}

#[test]
fn rows_and_columns_have_limits() {
    let long =
        |bytes: usize| zstd::encode_all(format!("a,b\n1,2\n3,\"{}\"\n", "x".repeat(bytes)).as_bytes(), 1).unwrap();
    assert_eq!(csv(long(2 << 20)).unwrap().rows[1].len(), (2 << 20) + 2);
    assert_refused(csv(long(17 << 20)), &["starts on line 3", "limit of 16 MiB"]);
    let wide = |columns: usize| vec!["a"; columns].join(",");
    assert_eq!(csv(wide(16_384)).unwrap().columns.len(), 16_384);
    assert_refused(csv(wide(16_385)), &["more than 16384 columns"]);
}

#[test]
fn what_the_csv_crate_writes_is_read_back() {
    let mut random = StdRng::seed_from_u64(1);
    let letters = ['a', 'é', '1', ' ', '"', '"', ',', ';', '\t', '\n', '\r'];
    for _ in 0..300 {
        let delimiter = *b",;\t".choose(&mut random).unwrap();
        let mut cell =
            || (0..random.random_range(0..6)).map(|_| letters.choose(&mut random).unwrap()).collect::<String>();
        let rows: Vec<_> = (0..5).map(|_| [format!("{}x", cell()), cell(), cell()]).collect();
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let delimiter = text(&char::from(delimiter).to_string());
        let options = [("delimiter", delimiter), ("header", Flag(false)), ("all_text", Flag(true))];
        let table = csv_with(writer.into_inner().unwrap(), &options).unwrap();
        let shown = |row: &[String; 3]| row.each_ref().map(|cell| if cell.is_empty() { "∅" } else { cell }).join("|");
        assert_eq!(table.rows, rows.iter().map(shown).collect::<Vec<_>>());
    }
}

/// Whatever the survey accepts, the second pass must convert.
#[test]
fn random_text_is_read_or_refused_as_the_users_fault() {
    let mut random = StdRng::seed_from_u64(2);
    let parts = "1 0 12 234 2024 . , , ; - − / : e E+ T Z é \" \" \n \n \r NaN true Jan { } [ ] \\ \"a\": null";
    let parts: Vec<_> = parts.split(' ').chain([" ", "\t"]).collect();
    let mut read = 0;
    for round in 0..4000 {
        let text: String = (0..random.random_range(0..9)).map(|_| *parts.choose(&mut random).unwrap()).collect();
        let result = match round % 4 {
            0 => csv(&text),
            1 => csv(format!("a;b\n{text};1\n")),
            2 => json(format!("{{\"v\":{text}}}")),
            _ => json(format!("{{\"v\":\"{text}\"}}")),
        };
        match result.map_err(|error| error.to_string()) {
            Ok(_) => read += 1,
            Err(error) => assert!(!error.contains("changed") && !error.contains("internal"), "{text:?}: {error}"),
        }
    }
    assert!(read > 1000);
}
