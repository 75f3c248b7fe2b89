//! Parses a column and its Iceberg type, into the Arrow field that it is read as.

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, TimeUnit};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use nilas_write::{DOC, ICEBERG_TYPE};

use super::words::Words;

/// The digits of a bare `DECIMAL`, as in Spark.
const DECIMAL_DIGITS: u16 = 10;
const MICROSECOND_DIGITS: u16 = 6;
const NANOSECOND_DIGITS: u16 = 9;

/// The type and the options of the column `name`.
pub(super) fn column(parser: &mut Parser, name: &str) -> Result<Field> {
    let mut types = Types { parser, half_closed: false };
    let field = types.column(name)?;
    if types.half_closed { plan_err!("the type of '{name}' has one > too many") } else { Ok(field) }
}

struct Types<'p, 'a> {
    parser: &'p mut Parser<'a>,
    /// Whether the last token was `>>`, of which only the first half is used. The tokens' limits bound the nesting.
    half_closed: bool,
}

impl Types<'_, '_> {
    fn column(&mut self, name: &str) -> Result<Field> {
        let mut field = self.of(name)?;
        while !self.half_closed {
            self.parser.refuse("DEFAULT", "DEFAULT on a column")?;
            for word in ["PRIMARY", "UNIQUE", "CHECK", "REFERENCES", "CONSTRAINT", "GENERATED"] {
                self.parser.refuse(word, "a constraint other than NOT NULL")?;
            }
            if self.parser.take("NOT NULL") {
                field.set_nullable(false);
            } else if let Some(comment) = self.parser.after("COMMENT", Words::text)? {
                field.metadata_mut().insert(DOC.to_owned(), comment);
            } else if !self.parser.take("NULL") {
                break;
            }
        }
        Ok(field)
    }

    fn of(&mut self, name: &str) -> Result<Field> {
        let Some(kind) = ["STRUCT", "ARRAY", "MAP"].into_iter().find(|kind| self.parser.take(kind)) else {
            return primitive(self.parser, name);
        };
        self.parser.expect_token(&Token::Lt)?;
        let data_type = match kind {
            "ARRAY" => DataType::List(Arc::new(self.column("element")?)),
            "MAP" => {
                let key = self.of("key")?.with_nullable(false);
                if !self.comma() {
                    return self.parser.lacks("a comma and the type of the map's values");
                }
                let entries = Field::new_struct("entries", vec![key, self.column("value")?], false);
                DataType::Map(Arc::new(entries), false)
            }
            _ => {
                let mut fields = Vec::new();
                while fields.is_empty() || self.comma() {
                    let name = self.parser.name()?.value;
                    let _ = self.parser.consume_token(&Token::Colon);
                    fields.push(self.column(&name)?);
                }
                DataType::Struct(fields.into())
            }
        };
        if !std::mem::take(&mut self.half_closed) {
            self.half_closed = self.parser.consume_token(&Token::ShiftRight);
            if !self.half_closed {
                self.parser.expect_token(&Token::Gt)?;
            }
        }
        Ok(Field::new(name, data_type, true))
    }

    fn comma(&mut self) -> bool {
        !self.half_closed && self.parser.consume_token(&Token::Comma)
    }
}

fn primitive(parser: &mut Parser, name: &str) -> Result<Field> {
    let kind = if parser.take("DOUBLE PRECISION") { "DOUBLE".to_owned() } else { parser.name()?.value.to_uppercase() };
    let mut sizes: Vec<u16> = Vec::new();
    if parser.peek_token_ref().token == Token::LParen {
        sizes = parser.bracketed(|parser| parser.number("a size"))?;
    }
    let field = |data_type| Field::new(name, data_type, true);
    let named = |data_type, kind: &str| field(data_type).with_metadata([(ICEBERG_TYPE.into(), kind.into())].into());
    let unfit = || plan_err!("the type of '{name}' is none of Iceberg's: {kind} takes other sizes");
    Ok(field(match (kind.as_str(), sizes.as_slice()) {
        ("BOOLEAN" | "BOOL", []) => DataType::Boolean,
        ("TINYINT" | "BYTE" | "SMALLINT" | "SHORT" | "INT" | "INTEGER", []) => DataType::Int32,
        ("BIGINT" | "LONG", []) => DataType::Int64,
        ("FLOAT" | "REAL", []) => DataType::Float32,
        ("DOUBLE", []) => DataType::Float64,
        ("DECIMAL" | "DEC" | "NUMERIC", [] | [_] | [_, _]) => {
            let digits = u8::try_from(*sizes.first().unwrap_or(&DECIMAL_DIGITS)).unwrap_or(u8::MAX);
            let scale = i8::try_from(*sizes.get(1).unwrap_or(&0)).unwrap_or(i8::MAX);
            if !(1..=DECIMAL128_MAX_PRECISION).contains(&digits) || scale.unsigned_abs() > digits {
                return unfit();
            }
            DataType::Decimal128(digits, scale)
        }
        ("DATE", []) => DataType::Date32,
        ("TIME", [] | [..=MICROSECOND_DIGITS]) => DataType::Time64(TimeUnit::Microsecond),
        ("TIMESTAMP" | "TIMESTAMP_NTZ" | "TIMESTAMP_LTZ" | "TIMESTAMPTZ", [] | [..=NANOSECOND_DIGITS]) => {
            let zoned = match kind.as_str() {
                "TIMESTAMP" => !parser.take("WITHOUT TIME ZONE") && parser.take("WITH TIME ZONE"),
                other => other != "TIMESTAMP_NTZ",
            };
            let zone = zoned.then(|| "UTC".into());
            if sizes.first().is_some_and(|digits| *digits > MICROSECOND_DIGITS) {
                let kind = if zoned { "timestamptz_ns" } else { "timestamp_ns" };
                return Ok(named(DataType::Timestamp(TimeUnit::Nanosecond, zone), kind));
            }
            DataType::Timestamp(TimeUnit::Microsecond, zone)
        }
        ("STRING" | "TEXT", []) | ("VARCHAR" | "CHAR", [] | [_]) => DataType::Utf8View,
        ("UUID", []) => return Ok(named(DataType::Utf8View, "uuid")),
        ("BINARY" | "BYTEA", []) => DataType::BinaryView,
        ("FIXED", [length @ 1..=u16::MAX]) => DataType::FixedSizeBinary((*length).into()),
        (_, []) => return plan_err!("the type of '{name}' is none of Iceberg's: {kind}"),
        _ => return unfit(),
    }))
}
