//! One sheet, saved in the ways that people and programs save it.

use nilas_text::Argument::{Count, Flag};
use nilas_text::TextFormat;

use crate::support::*;

const CLEAN: &str = "id,name,zip,amount,day\n1,Zoë Müller,01234,1234.5,2024-01-15\n2,José,90210,-20.25,2024-02-03\n";

#[track_caller]
fn assert_clean(table: Table, notice: &[&str]) {
    assert_eq!(table.columns, ["id Int64", "name Utf8View", "zip Utf8View", "amount Float64", "day Date32"]);
    assert_eq!(table.rows, ["1|Zoë Müller|01234|1234.5|2024-01-15", "2|José|90210|-20.25|2024-02-03"]);
    assert_eq!(table.notices.is_empty(), notice.is_empty(), "{}", table.notices);
    assert_says(&table.notices, notice);
}

#[test]
fn ordinary_variants_read_as_the_clean_file() {
    let (header, data) = CLEAN.split_once('\n').unwrap();
    let quoted = CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect::<String>();
    let variants = [
        CLEAN.into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replacen('\n', "\r\n", 2),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("\u{feff}{quoted}"),
        format!("\n\n{CLEAN}\n\n,,,,\n\u{1a}"),
        CLEAN.replace("\n2", "\n  \n,,,,\n2"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        quoted.replace(',', ", "),
        format!("sep=~\r\n{}", CLEAN.replace(',', "~")),
        CLEAN.replace('\n', ",\n"),
        format!("{header},\n{data}"),
        format!("{header}\n{}", data.replace('\n', ",\n")),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', ";").replace('.', ",").replace("1234,", "1.234,"),
        CLEAN.replace(',', ";").replace('.', ",").replace("1234,", "1\u{a0}234,"),
        CLEAN.replace("1234.5", "\"1,234.50\"").replace("-20.25", "−2.025E+01"),
        CLEAN.replace("2024-01-15", "15/01/2024").replace("2024-02-03", "03/02/2024"),
        CLEAN.replace("2024-01-15", "1/15/2024").replace("2024-02-03", "2/3/2024"),
        CLEAN.replace("2024-01-15", "15.01.2024").replace("2024-02-03", "3.2.2024"),
        CLEAN.replace("2024-01-15", "2024/1/15").replace("2024-02-03", "3 Feb 2024"),
        CLEAN.replace("2024-01-15", "\"Monday, January 15, 2024\"").replace("2024-02-03", "03-FEB-2024"),
    ];
    for variant in variants {
        assert_clean(csv(&variant).unwrap_or_else(|error| panic!("{variant:?}: {error}")), &[]);
    }
}

#[test]
fn encodings_and_compression_are_told_by_content() {
    let (marked, (front, back)) = (format!("\u{feff}{CLEAN}"), CLEAN.as_bytes().split_at(40));
    let variants = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
        utf16(CLEAN, u16::to_be_bytes),
        [gzip(front), gzip(back)].concat(),
        gzip(&utf16(&marked, u16::to_le_bytes)),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ];
    variants.iter().for_each(|variant| assert_clean(csv(variant).unwrap(), &[]));

    let western = encoding_rs::WINDOWS_1252.encode(CLEAN).0;
    assert_clean(csv(&western).unwrap(), &["windows-1252", "encoding =>"]);
    assert_clean(csv_with(&western, &[("encoding", text("latin1"))]).unwrap(), &[]);
    assert_refused(csv_with(&western, &[("encoding", text("utf-8"))]), &["line 2", "not valid UTF-8"]);
    let russian = encoding_rs::WINDOWS_1251.encode("город,год\nМосква и область,1147\nНижний Новгород,1221\n").0;
    assert_eq!(csv(russian).unwrap().rows[1], "Нижний Новгород|1221");
    assert_refused(csv([CLEAN.as_bytes(), b"3,Ren\xe9,1,1,2024-01-01\n"].concat()), &["mixes UTF-8", "line 4"]);
    let mut halved = utf16(&marked, u16::to_le_bytes);
    halved.pop();
    assert_refused(csv(halved), &["line 3", "not valid UTF-16LE"]);
    assert_refused(csv(&gzip(CLEAN.as_bytes())[..50]), &["t.csv", "cannot be decompressed"]);
    assert_refused(csv(b"PK\x03\x04\x14\0"), &["Excel workbook"]);
}

#[test]
fn a_few_western_letters_are_not_taken_for_another_alphabet() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1252};
    let western = ["£5", "µg", "naïve", "Œuvre", "Hélène", "così", "¥100", "Tromsø"].map(|word| (WINDOWS_1252, word));
    for (encoding, word) in western.into_iter().chain([(WINDOWS_1250, "Łódź Gdańsk Wrocław"), (SHIFT_JIS, "東京都")])
    {
        let table = csv(encoding.encode(&format!("id;word\r\n1;{word}\r\n")).0).unwrap();
        assert_eq!(table.rows, [format!("1|{word}")]);
        assert_says(&table.notices, &[encoding.name()]);
    }
}

#[test]
fn a_title_is_left_out_with_a_notice() {
    let titles = [
        "Sales\n",
        "Sales,,,,\n,,,,\n",
        "Sales, by day\n",
        "\"Big\" sales\n",
        "# Exported: 2024-03-01\n# By: a, b, c\n",
        "Account:,12,EUR\nPeriod:,May\n\n",
        "Who,,,What,\n",
    ];
    for title in titles {
        let (file, lines) = (format!("{title}{CLEAN}"), title.lines().count());
        assert_clean(csv(&file).unwrap(), &[&format!("above line {}", lines + 1), "skip =>"]);
        assert_clean(csv_with(&file, &[("skip", Count(lines as u64))]).unwrap(), &[]);
    }
    assert_eq!(csv(",name\na,b\nc,d\n").unwrap().columns, ["column1 Utf8View", "name Utf8View"]);
    assert_says(&csv("Sales,,\nshop,2024-01-01,2024-02-01\na,1,2\n").unwrap().notices, &["line 1", "skip => 1"]);
}

#[test]
fn a_footer_is_pointed_out() {
    let totals = format!("{CLEAN}Total,,,1214.25,\n,,,,\n");
    assert_says(&csv(&totals).unwrap().notices, &["line 4 looks like totals", "skip_last => 1"]);
    assert_clean(csv_with(&totals, &[("skip_last", Count(1))]).unwrap(), &[]);
    let note = format!("{totals}Printed on Monday");
    assert_refused(csv(&note), &["line 6", "has 1 field,", "skip_last"]);
    assert_clean(csv_with(&note, &[("skip_last", Count(2))]).unwrap(), &[]);
}

#[test]
fn a_first_row_of_data_is_not_lost() {
    let table = csv("1,Ann\n2,Bob\n").unwrap();
    assert_eq!((table.columns.join(", "), table.rows.len()), ("column1 Int64, column2 Utf8View".into(), 2));
    assert_says(&table.notices, &["line 1", "header => true"]);
    assert_eq!(csv("land,2023,2024\nPeru,1,2\n").unwrap().columns[2], "2024 Int64");
    assert_eq!(csv("id,7\n1,2\n").unwrap().rows, ["1|2"]);
    assert_eq!(csv_with("a,b\nc,d\n", &[("header", Flag(false))]).unwrap().rows, ["a|b", "c|d"]);
    assert_eq!(csv_with("1,2\n3,4\n", &[("header", Flag(true))]).unwrap().rows, ["3|4"]);
}

#[test]
fn names_are_made_distinct() {
    let table = csv("a,A,a_2,,a\n1,2,3,4,5\n").unwrap();
    assert_eq!(table.columns, ["a Int64", "A_3 Int64", "a_2 Int64", "column4 Int64", "a_4 Int64"]);
}

#[test]
fn one_column_is_not_split() {
    assert_eq!(csv("name\nAnn Lee\nBob Ray; Jr\n").unwrap().rows, ["Ann Lee", "Bob Ray; Jr"]);
    assert_eq!(csv("price\n1,5\n2,25\n").unwrap().rows, ["1.5", "2.25"]);
    let gaps = "id\n1\n\n2\n";
    assert_eq!(csv(gaps).unwrap().rows, ["1", "2"]);
    assert_says(&csv(gaps).unwrap().notices, &["blank lines", "null_text => ''"]);
    assert_eq!(csv_with(gaps, &[("null_text", text(""))]).unwrap().rows, ["1", "∅", "2"]);
}

#[test]
fn two_likely_delimiters_are_pointed_out() {
    let table = csv("1,5;2,5\n3,25;4,75\n").unwrap();
    assert_eq!(table.rows, ["1.5|2.5", "3.25|4.75"]);
    assert_says(&table.notices, &["taken to be ';'"]);
    let file = "item;size, grade\nnut;S, A\nbolt;M, B\n";
    let message = csv(file).map_or_else(|error| error.to_string(), |table| table.notices);
    assert_says(&message, &["',' or ';'", "delimiter =>"]);
    assert_eq!(csv_with(file, &[("delimiter", text(";"))]).unwrap().rows, ["nut|S, A", "bolt|M, B"]);
    assert_eq!(read(TextFormat::csv(), &[("t.tsv", b"a,b\tc\nd,e\tf\n")], &[]).unwrap().rows, ["d,e|f"]);
}

#[test]
fn quotes_keep_what_is_inside_them() {
    let file = "a,b\n\" x \",\"say \"\"hi\"\",\r\nthen go\"\n5\" disk,\"\"\n y ,\n";
    assert_eq!(csv(file).unwrap().rows, [" x |say \"hi\",\r\nthen go", "5\" disk|", "y|∅"]);
    assert_eq!(csv_with(file, &[("all_text", Flag(true))]).unwrap().rows[2], " y |∅");
    assert_eq!(csv("\"a\",\"b\"\n\"x\",\"\"\n").unwrap().rows, ["x|∅"]);
    assert_eq!(csv_with("a,b\n\"x\" y,z\n", &[("quote", text(""))]).unwrap().rows, ["\"x\" y|z"]);
    assert_eq!(csv_with("a,b\n'x,''y',z\n", &[("quote", text("'"))]).unwrap().rows, ["x,'y|z"]);
}

#[test]
fn a_faulty_row_is_refused_by_its_line() {
    assert_refused(csv("a,b\n\"1\n1\",2\n3,4,5\n"), &["t.csv", "line 4", "3 fields", "header has 2"]);
    assert_refused(csv("a,b,c\r\n1,2,3\r\n4,5\r\n"), &["line 3", "2 fields"]);
    assert_refused(csv("a,b,c\n1,2,3,4\n5,6,7,8\n"), &["line 2", "4 fields"]);
    assert_refused(csv("id,name,note\n1,Ann,x\n2,Lee, Bob,\n"), &["line 3", "4 fields"]);
    assert_refused(csv("a\n1,x\n"), &["line 2", "2 fields"]);
    assert_refused(csv("a,b\n1,2\n3,\"x\n4,y\n"), &["opens on line 3", "never closed"]);
    assert_refused(csv("a,b\n1,\"x\n2,y\n3,\"z\"\n"), &["opens on line 2", "ends on line 4"]);
    assert_refused(csv("\"a,b\n1,2\n"), &["opens on line 1"]);
    assert_refused(csv("a,b\n1,\"x\\\"y\"\n"), &["line 2", "must be doubled"]);
    assert_refused(csv(" \n\n"), &["t.csv", "empty"]);
    assert_eq!(csv("a,b\n").unwrap().columns, ["a Utf8View", "b Utf8View"]);
}

#[test]
fn short_rows_are_padded_on_request() {
    let (file, pad) = ("id,name,qty\n1,Ann\n\n2\n3,Bob,7\n4,\"\"", [("pad_rows", Flag(true))]);
    assert_refused(csv(file), &["line 2", "pad_rows => true"]);
    assert_eq!(csv_with(file, &pad).unwrap().rows, ["1|Ann|∅", "2|∅|∅", "3|Bob|7", "4||∅"]);
    assert_refused(csv_with("a,b\n1\n2,3,4\n", &pad), &["line 3", "3 fields", "needs quotes"]);
}

#[test]
fn files_are_matched_by_their_names_and_typed_together() {
    let files: [(&str, &[u8]); 4] = [
        ("a.csv", b"id,price,day,code\n1,1.234,01/02/2024,7\n"),
        ("b.csv", b""),
        ("c.csv", b"Code;DAY;price;id;note\n007;13/02/2024;1,5;2.5;x\n"),
        ("d.csv", b"id,price,day,code\n"),
    ];
    let table = read(TextFormat::csv(), &files, &[]).unwrap();
    assert_eq!(table.columns, ["id Float64", "price Float64", "day Date32", "code Utf8View", "note Utf8View"]);
    assert_eq!(table.rows, ["1.0|1.234|2024-02-01|7|∅", "2.5|1.5|2024-02-13|007|x"]);
    assert_says(&table.notices, &["c.csv", "columns differ"]);
}

#[test]
fn wrong_options_are_explained() {
    assert_refused(csv_with(CLEAN, &[("sep", text(";"))]), &["no option 'sep'", "delimiter"]);
    assert_refused(csv_with(CLEAN, &[("delimiter", text("ab"))]), &["one ASCII character"]);
    assert_refused(csv_with(CLEAN, &[("delimiter", text("\""))]), &["the same character"]);
    assert_refused(csv_with(CLEAN, &[("header", text("yes"))]), &["true or false"]);
    assert_refused(csv_with(CLEAN, &[("skip", Count(u64::MAX))]), &["fewer lines"]);
    assert_refused(csv_with(CLEAN, &[("skip_last", Count(3))]), &["skip_last reaches beyond"]);
    assert_refused(read(TextFormat::json(), &[], &[("header", Flag(true))]), &["read_json has no option"]);
}
