//! The type that a column's values give it, and what they convert to.

use nilas_scan::Result;
use nilas_text::Argument::{self, Flag, Texts};

use crate::support::*;

/// A file whose first column has these values, parted by `|`.
fn column(delimiter: char, values: &str, options: &[(&str, Argument)]) -> Result<Table> {
    let rows: String = values.split('|').map(|value| format!("\"{value}\"{delimiter}x\n")).collect();
    csv_with(format!("v{delimiter}w\n{rows}"), options)
}

#[track_caller]
fn assert_column(table: Result<Table>, data_type: &str, values: &str) -> String {
    let table = table.unwrap();
    let found: Vec<_> = table.rows.iter().map(|row| row.split('|').next().unwrap()).collect();
    assert_eq!((&table.columns[0][2..], &*found.join("|")), (data_type, values));
    table.notices
}

#[test]
fn values_convert_with_nothing_lost() {
    let cases = [
        ("1|-2|+3|0| 4 ", "Int64", "1|-2|3|0|4"),
        ("9223372036854775807|-9223372036854775808", "Int64", "9223372036854775807|-9223372036854775808"),
        ("9223372036854775808|1", "Decimal128(38, 0)", "9223372036854775808|1"),
        ("9007199254740993|0.5", "Decimal128(38, 1)", "9007199254740993.0|0.5"),
        ("0.12345678901234567891|1e1", "Decimal128(38, 20)", "0.12345678901234567891|10.00000000000000000000"),
        ("0.30000000000000004|0.10000000000000001|.5|1e300", "Float64", "0.30000000000000004|0.1|0.5|1e300"),
        ("1.234|2.345", "Float64", "1.234|2.345"),
        ("1,234,567|1,234|5", "Int64", "1234567|1234|5"),
        ("1'234.5|1 234.5", "Float64", "1234.5|1234.5"),
        ("1.5|NaN|-Infinity|inf", "Float64", "1.5|NaN|-inf|inf"),
        ("1|NA|n/a|NULL|\\N|", "Int64", "1|∅|∅|∅|∅|∅"),
        ("TRUE|false|", "Boolean", "true|false|∅"),
        ("2024-02-29|0001-01-01|01/01/2024", "Date32", "2024-02-29|0001-01-01|2024-01-01"),
        ("2024-01-15|2024-01-15T10:30", "Timestamp(µs)", "2024-01-15T00:00:00|2024-01-15T10:30:00"),
        ("1/15/2024 12:05 AM|1/2/2024 1:02:03 pm", "Timestamp(µs)", "2024-01-15T00:05:00|2024-01-02T13:02:03"),
        ("1969-12-31 23:59:59.123456789", "Timestamp(ns)", "1969-12-31T23:59:59.123456789"),
        (
            "2024-01-15 10:30:00.25+05:30|2024-01-15T23:00:00-0200|2024-01-15T01:00:00Z",
            "Timestamp(µs, \"UTC\")",
            "2024-01-15T05:00:00.250Z|2024-01-16T01:00:00Z|2024-01-15T01:00:00Z",
        ),
        ("10:30|9:05:01|12:00 PM", "Time64(µs)", "10:30:00|09:05:01|12:00:00"),
        ("9:05|10:30", "Time64(µs)", "09:05:00|10:30:00"),
        ("1,23,45,678.5|12,345|1,00,000", "Float64", "12345678.5|12345.0|100000.0"),
    ];
    for (values, data_type, expected) in cases {
        assert_eq!(assert_column(column(',', values, &[]), data_type, expected), "");
    }
}

#[test]
fn what_only_looks_like_a_number_or_a_date_stays_text() {
    let cases = [
        "007|12",
        "-01|1",
        "00.5|01.5",
        "+4930123456|+14155550100",
        "555 123 456|555 987 654",
        "12E45|12345",
        "−12E45|1",
        "192.168.100.200|172.116.100.101",
        "1.2.10|1.3.11",
        "3:1|2:0",
        "NA|DE",
        "NA|NA",
        "Nan|Inf",
        "1e999|1",
        "1e-999|1",
        "123456789012345678901234567890123456789012|1",
        "2024-02-30|2024-02-28",
        "2024-01-15 10:30|2024-01-15 10:30Z",
        "9999-01-01 00:00:00.000000001",
        "13/01/2024|01/13/2024",
        "1.5|1,5",
        "1,23,456,789|1",
        "123,45,678|1",
        "1,234,56,789|1",
        "1,23,45|1",
        "31-01/2024",
    ];
    for values in cases {
        assert_column(column(',', values, &[]), "Utf8View", values);
        assert_column(column(';', values, &[]), "Utf8View", values);
    }
}

#[test]
fn a_notice_names_the_value_that_keeps_a_column_text() {
    let cases = [
        ("1|2|ca. 3", "'ca. 3' on line 4"),
        ("1|#DIV/0!|3", "'#DIV/0!' on line 3"),
        ("$1.50|$2", "'$1.50' on line 2"),
        ("1.5|(2.25)|3-", "'(2.25)' on line 3"),
        ("5%|7 kg", "'5%' on line 2"),
        ("EUR 1.50|EUR 2.00", "'EUR 1.50' on line 2"),
        ("1.5kg|2.0kg", "'1.5kg' on line 2"),
        ("9:05|8:30", "'9:05' on line 2"),
        ("9:05|10:30|noon", "'noon' on line 4"),
        ("15. März 2024|3 de mayo de 2024|1. April 2024", "'15. März 2024' on line 2"),
        ("2024-01-15 10:30 CET", "'2024-01-15 10:30 CET' on line 2"),
        ("Mon Jan 15 10:30:00 +0000 2024", "on line 2"),
        ("2024-01-01|soon", "'soon' on line 3"),
        ("13/01/2024|01/13/2024", "'01/13/2024' on line 3"),
    ];
    for (values, culprit) in cases {
        assert_says(&assert_column(column(',', values, &[]), "Utf8View", values), &["column 'v' is text", culprit]);
    }
    for values in ["Ann|Bob|7", "12A|14B", "12 Main Street|3 May Road", "v1.2|v1.3", "DE 12|FR 14"] {
        assert_eq!(assert_column(column(',', values, &[]), "Utf8View", values), "");
    }
}

#[test]
fn a_date_is_read_in_each_usual_spelling() {
    let spellings = "31. 1. 2024|31.1.2024.|2024. 1. 31.|2024年1月31日|2024년 1월 31일|2024-Jan-31|31JAN2024|31/Jan/2024|\
        31. January 2024|31 Jan. 2024|31 Jan, 2024|31st January 2024|Jan. 31, 2024|January 31st, 2024|Wed 31.01.2024";
    for date in spellings.split('|') {
        assert_eq!(assert_column(column(',', date, &[]), "Date32", "2024-01-31"), "", "{date}");
        assert_column(column(',', &format!("{date} 9:05"), &[]), "Timestamp(µs)", "2024-01-31T09:05:00");
    }
}

#[test]
fn serial_dates_are_pointed_out() {
    let table = csv("Order date,salary,day\n45306,45306,7\n").unwrap();
    assert_eq!((&*table.rows[0], table.notices.lines().count()), ("45306|45306|7", 1));
    assert_says(&table.notices, &["'Order date'", "'45306' on line 2", "1899-12-30"]);
}

#[test]
fn an_ambiguous_date_needs_proof_or_an_option() {
    let order = |order| [("date_order", text(order))];
    let dates = "01/01/2024|01/02/2024";
    assert_refused(column(',', dates, &[]), &["t.csv", "column 'v'", "'01/02/2024' on line 3", "date_order => 'dmy'"]);
    assert_column(column(',', dates, &order("dmy")), "Date32", "2024-01-01|2024-02-01");
    assert_column(column(',', dates, &order("mdy")), "Date32", "2024-01-01|2024-01-02");
    assert_refused(column(',', "01/02/2024|13/02/2024", &order("mdy")), &["'13/02/2024' on line 3", "'mdy'"]);
    assert_column(csv("v,w\n01/02/2024,12/31/2024\n"), "Date32", "2024-01-02");
    assert_refused(csv("v,w,x\n01/02/2024,12/31/2024,31/12/2024\n"), &["date_order"]);
    assert_refused(column(',', "31.01.24", &[]), &["'dmy') or 'ymd'"]);
    let notice = assert_column(column(',', "31.01.24|1-Feb-69", &order("dmy")), "Date32", "2024-01-31|1969-02-01");
    assert_says(&notice, &["two digits", "1969 to 2068"]);
}

#[test]
fn an_ambiguous_number_needs_proof_or_an_option() {
    let mark = |mark| [("decimal_separator", text(mark))];
    for (delimiter, value) in [(',', "1,234"), ('\t', "1,234"), (';', "1,234"), (';', "1.234")] {
        assert_refused(column(delimiter, value, &[]), &["column 'v'", value, "line 2", "decimal_separator =>"]);
    }
    assert_column(column(',', "1,234", &mark(".")), "Int64", "1234");
    assert_column(column(',', "1,234", &mark(",")), "Float64", "1.234");
    assert_column(column(';', "1.234|1,5", &[]), "Float64", "1234.0|1.5");
    assert_column(column(';', "1.234.567", &[]), "Int64", "1234567");
    assert_column(csv("v;w\n1.234;0,5\n"), "Int64", "1234");
    assert_column(csv("v,w\n\"1,234\",0.5\n"), "Int64", "1234");
    assert_column(csv("v,w\n\"1,2\",0.5\n"), "Utf8View", "1,2");
    assert_says(&assert_column(column(',', "1,2", &[]), "Float64", "1.2"), &["decimal comma", "decimal_separator"]);
    assert_column(column(',', "1,2", &mark(".")), "Utf8View", "1,2");
    let notice = assert_column(column('\t', "1.234|12.000", &[]), "Float64", "1.234|12.0");
    assert_says(&notice, &["decimal point", "'1.234' on line 2", "decimal_separator => ','"]);
    assert_eq!(assert_column(column('\t', "1.234|1.5", &[]), "Float64", "1.234|1.5"), "");
}

#[test]
fn options_name_null_and_turn_types_off() {
    let nulls = [("null_text", Texts(vec!["-".into(), "?".into()]))];
    assert_eq!(csv_with("v,w\n1,-\n?,\"-\"\n-,NA\n", &nulls).unwrap().rows, ["1|∅", "∅|-", "∅|NA"]);
    assert_column(column(',', "1|NA", &nulls), "Utf8View", "1|NA");
    assert_column(column(',', "1.50|01/02/2024|NA", &[("all_text", Flag(true))]), "Utf8View", "1.50|01/02/2024|NA");
}
