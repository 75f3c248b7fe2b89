//! JSON rows: their framing, their types and their faults.

use nilas_text::Argument::Flag;
use nilas_text::TextFormat;

use crate::support::*;

const FIRST: &str = r#"{"id":1,"name":"Zoë }\"","zip":"01234","day":"2024-01-15","tags":["a",null],"at":{"x":1.5}}"#;
const SECOND: &str = r#"{"at":null,"tags":[],"day":"2024-02-03","zip":"90210","name":"","id":2}"#;

#[test]
fn ordinary_variants_read_as_the_clean_file() {
    let lines = format!("{FIRST}\n{SECOND}\n");
    let pretty = |row: &str| row.replace(",\"", ",\r\n  \"").replace("\":", "\" : ");
    let texts = [
        lines.clone(),
        lines.replace('\n', "\r\n\r\n"),
        lines.replace('\n', "\r"),
        lines.replace('\n', ",\n"),
        lines.replace('ë', "\\u00eb").replace("\"id\"", "\"\\u0069d\""),
        lines.replace("1.5", "15E-1").replace("\"at\":null,", ""),
        lines.replace("2024-01-15", "15/01/2024").replace("2024-02-03", "03/02/2024"),
        format!("\u{feff}[{FIRST},{SECOND}]"),
        format!("[\n{},\n{},\n]\n", pretty(FIRST), pretty(SECOND)),
        format!("{}{}", pretty(FIRST), pretty(SECOND)),
        format!("[{FIRST}]\n[]\n[{SECOND}]"),
    ];
    let others = [
        gzip(lines.as_bytes()),
        zstd::encode_all(lines.as_bytes(), 1).unwrap(),
        utf16(&format!("\u{feff}{lines}"), u16::to_le_bytes),
    ];
    for variant in texts.map(String::into_bytes).into_iter().chain(others) {
        let table = json(&variant).unwrap_or_else(|error| panic!("{}: {error}", String::from_utf8_lossy(&variant)));
        assert_eq!(
            table.columns.join(", "),
            "id Int64, name Utf8View, zip Utf8View, day Date32, tags List(Utf8View), at Struct(\"x\": Float64)"
        );
        assert_eq!(table.rows, ["1|Zoë }\"|01234|2024-01-15|[a, ∅]|{x: 1.5}", "2||90210|2024-02-03|[]|∅"]);
        assert_eq!(table.notices, "");
    }
}

#[test]
fn values_convert_with_nothing_lost() {
    let cases = [
        ("9007199254740993|-0", "Int64", "9007199254740993|0"),
        ("12345678901234567890123|1", "Decimal128(38, 0)", "12345678901234567890123|1"),
        ("1|1.234|12e3", "Float64", "1.0|1.234|12000.0"),
        ("1|NaN|-Infinity|\"Infinity\"", "Float64", "1.0|NaN|-inf|inf"),
        ("\"a NaN\"|\"1\"|\"NA\"|\" x \"", "Utf8View", "a NaN|1|NA| x "),
        ("1.50|\"n/a\"|true", "Utf8View", "1.50|n/a|true"),
        ("true|null", "Boolean", "true|∅"),
        ("[1]|2|{\"a\": 3}", "Utf8View", "[1]|2|{\"a\": 3}"),
        ("{}|null", "Utf8View", "{}|∅"),
        ("[[1],[]]|[[2.5,null],null]", "List(List(Float64))", "[[1.0], []]|[[2.5, ∅], ∅]"),
        ("[{\"a\":1},{\"b\":true}]", "List(Struct(\"a\": Int64, \"b\": Boolean))", "[{a: 1, b: ∅}, {a: ∅, b: true}]"),
    ];
    for (values, data_type, expected) in cases {
        let table = json(values.split('|').map(|value| format!("{{\"v\":{value}}}\n")).collect::<String>()).unwrap();
        assert_eq!((&table.columns[0][2..], &*table.rows.join("|")), (data_type, expected));
    }
    let table = read(TextFormat::json(), &[("t.json", FIRST.as_bytes())], &[("all_text", Flag(true))]).unwrap();
    assert_eq!(table.rows, ["1|Zoë }\"|01234|2024-01-15|[\"a\",null]|{\"x\":1.5}"]);
    assert_refused(json(r#"{"a":{"b":["01/02/2024"]}}"#), &["column 'a.b'", "read_json(path, date_order"]);
}

#[test]
fn amounts_in_quotes_are_pointed_out() {
    let table = json(r#"[{"id":"1","price":"9.50"}, {"id":"2","price":"10"}]"#).unwrap();
    assert_eq!(table.rows, ["1|9.50", "2|10"]);
    assert_eq!(table.notices.lines().count(), 1);
    assert_says(&table.notices, &["'price' is text", "'9.50' on line 1", "in quotes"]);
}

#[test]
fn an_object_whose_keys_are_data_stays_json() {
    let rows: String = (0..300).map(|key| format!("{{\"v\":{{\"k{key}\":1}}}}\n")).collect();
    let table = json(rows).unwrap();
    assert_eq!((&*table.columns[0], &*table.rows[299]), ("v Utf8View", "{\"k299\":1}"));
}

#[test]
fn files_are_typed_together() {
    let files: [(&str, &[u8]); 3] =
        [("a.json", br#"{"a":1,"s":{"x":1}}"#), ("b.json", b"[]"), ("c.json", br#"{"s":{"y":"z"},"b":[],"a":0.5}"#)];
    assert_eq!(read(TextFormat::json(), &files, &[]).unwrap().rows, ["1.0|{x: 1, y: ∅}|∅", "0.5|{x: ∅, y: z}|[]"]);
}

#[test]
fn a_faulty_row_is_refused_by_its_line() {
    assert_refused(json("{\"a\":1}\n{\"a\":tru}\n"), &["t.json", "line 2 is not valid JSON"]);
    assert_refused(json("{\"a\":1}\n{\"a\":2\n{\"a\":3}\n"), &["line 3", "starts on line 2"]);
    assert_refused(json("{\"a\":1}\n{\"a\":\"x}\n{\"a\":3}\n"), &["string on line 2 is not closed"]);
    assert_refused(json("[{\"a\":1},\n{\"a\":2}"), &["line 2", "before its array is closed"]);
    assert_refused(json("[{\"a\":1},\n{\"a\":"), &["line 2", "EOF"]);
    assert_refused(json("// export\n{\"a\":1}"), &["line 1", "'// export'", "rows are JSON objects"]);
    assert_refused(json("[1,2]"), &["rows are JSON objects"]);
    assert_refused(json("{\"a\":1}\n{\"a\":1,\"b\":2,\"a\":3}"), &["line 2", "key 'a' twice"]);
    assert_refused(json("\n{\"a\":\"\\ud800\"}"), &["line 2", "not valid JSON"]);
    assert_refused(json("[]"), &["no columns"]);
}

#[test]
fn nesting_and_columns_have_limits() {
    let nested = |levels: usize| format!("{{\"a\":{}1{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    assert_eq!(json(nested(64)).unwrap().rows.len(), 1);
    assert_refused(json(nested(65)), &["line 1", "limit of 64 levels"]);
    assert_refused(json(nested(1_000_000)), &["limit of 64 levels"]);
    let keys: String = (0..16_385).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    assert_refused(json(keys), &["more than 16384 columns"]);
    let keys: Vec<_> = (0..256).map(|key| format!("\"k{key}\":1")).collect();
    let sparse = format!("{{\"a\":[{{{}}}{}]}}", keys.join(","), ",{}".repeat(270_000));
    assert_refused(json(sparse), &["nested values", "all_text"]);
}
