//! Random SQL conditions that cannot fail on any value.

use rand::Rng;
use rand::rngs::StdRng;

use super::columns::{Column, Kind};
use crate::support::pick;

pub fn condition(random: &mut StdRng, columns: &[Column], depth: u32) -> String {
    let inner = |random: &mut StdRng| condition(random, columns, depth - 1);
    match random.random_range(0..if depth == 0 { 1 } else { 12 }) {
        0..4 => {
            let column = &columns[random.random_range(0..columns.len())];
            on_one_column(random, column)
        }
        4..8 => format!("({}) AND ({})", inner(random), inner(random)),
        8 | 9 => format!("({}) OR ({})", inner(random), inner(random)),
        10 => format!("NOT ({})", inner(random)),
        _ => format!(
            "({}) {}",
            inner(random),
            pick(random, &["IS NOT TRUE", "IS NOT FALSE", "IS NULL", "= (id % 3 = 0)"])
        ),
    }
}

fn on_one_column(random: &mut StdRng, column: &Column) -> String {
    let literal = |random: &mut StdRng| column.kind.literal(column.any_number(random));
    let (name, value, not) = (&column.name, literal(random), pick(random, &["", "", "NOT "]));
    let operator = pick(random, &["=", "=", "<>", "<", "<=", ">", ">="]);
    match random.random_range(0..14) {
        0..4 => format!("{name} {operator} {value}"),
        4 => format!("{value} {operator} {name}"),
        5 | 6 => {
            let mut list: Vec<_> = (0..pick(random, &[1, 2, 5, 25])).map(|_| literal(random)).collect();
            list.extend(random.random_bool(0.15).then(|| "NULL".to_owned()));
            format!("{name} {not}IN ({})", list.join(", "))
        }
        7 => format!("{name} {not}BETWEEN {value} AND {}", literal(random)),
        8 => format!("{name} IS {not}NULL"),
        9 => format!("{name} IS {not}DISTINCT FROM {value}"),
        10 => format!("coalesce({name}, {value}) {operator} {}", literal(random)),
        _ => with_function(random, column, operator, &value),
    }
}

fn with_function(random: &mut StdRng, column: &Column, operator: &str, value: &str) -> String {
    let (name, small) = (&column.name, random.random_range(-3..6));
    let choices = match column.kind {
        Kind::Boolean => vec![name.clone(), format!("NOT {name}"), format!("{name} IS NOT TRUE")],
        Kind::Text | Kind::LongText => {
            let prefix = if column.kind == Kind::Text { String::new() } else { "shared prefix ".repeat(5) };
            let pattern =
                pick(random, &["a%", "é%", "B1%", "%1", "%-%", "a\\_%", "a_", "_1%", "a\\_\\%%", "%", "", "b%"]);
            let like = pick(random, &["LIKE", "LIKE", "NOT LIKE", "ILIKE"]);
            vec![
                format!("{name} {like} '{prefix}{pattern}'"),
                format!("{name} {like} '{prefix}{pattern}'"),
                format!("starts_with({name}, {value})"),
                format!("upper({name}) {operator} upper({value})"),
                format!("length({name}) % 5 {operator} {small}"),
                format!("concat({name}, 'x') {operator} 'x'"),
            ]
        }
        Kind::Binary | Kind::Fixed => vec![format!("nullif({name}, {value}) IS NULL")],
        Kind::Date | Kind::Timestamp => vec![
            format!("date_part('day', {name}) {operator} {small}"),
            format!("CAST({name} AS DATE) {operator} DATE '1970-01-01'"),
            format!("{name} {operator} TIMESTAMP '1969-12-31 23:43:20.0000635'"),
        ],
        Kind::Float | Kind::Double => vec![
            format!("isnan({name})"),
            format!("abs({name}) {operator} {value}"),
            format!("{name} {operator} {small}"),
            format!("1 / {name} < 0"),
        ],
        _ => vec![
            format!("{name} % 7 {operator} {small}"),
            format!("CAST({name} AS DOUBLE) {operator} {small}.5e0"),
            // Stock DataFusion would drop a cast that is compared as it is.
            format!("TRY_CAST({name} AS TINYINT) % 100 {operator} {small}"),
            format!("TRY_CAST({name} AS TINYINT) IS NULL"),
            format!("CAST({name} AS VARCHAR) {operator} '{small}'"),
            format!("{name} {operator} id"),
        ],
    };
    pick(random, &choices)
}
