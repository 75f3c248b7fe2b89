//! Parses `CREATE TABLE`, `CREATE SCHEMA` and `DROP SCHEMA`, and the parts that `ALTER TABLE` shares with them.

use arrow::datatypes::Field;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{ObjectName, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use nilas_store::Properties;
use nilas_write::{Definition, PartitionField, SortField, Transform};

use super::words::Words;
use super::{Write, types};

/// The words for a schema.
pub(super) const SCHEMA: [&str; 3] = ["SCHEMA", "NAMESPACE", "DATABASE"];

pub(crate) struct CreateSchema {
    pub(crate) name: ObjectName,
    pub(crate) if_not_exists: bool,
    pub(crate) properties: Properties,
}

pub(crate) struct CreateTable {
    pub(crate) name: ObjectName,
    pub(crate) replace: bool,
    /// Whether it is `REPLACE TABLE`, without `CREATE`.
    pub(crate) must_exist: bool,
    pub(crate) if_not_exists: bool,
    /// An error counts only for an Iceberg table: one in memory has DataFusion's grammar.
    pub(crate) body: Result<Box<TableBody>>,
}

pub(crate) struct TableBody {
    pub(crate) definition: Definition,
    /// Whether it has a clause that only an Iceberg table can have.
    pub(crate) has_clauses: bool,
    pub(crate) query: Option<Box<Query>>,
}

pub(super) fn create_schema(parser: &mut Parser) -> Result<CreateSchema> {
    parser.take_any(&SCHEMA);
    let if_not_exists = parser.take("IF NOT EXISTS");
    let (name, mut given) = (parser.parse_object_name(false)?, Properties::new());
    loop {
        if let Some(key) = ["comment", "location"].into_iter().find(|key| parser.take(key)) {
            set(&mut given, key.to_owned(), parser.text()?)?;
        } else if parser.take_any(&["WITH DBPROPERTIES", "WITH PROPERTIES", "WITH"]) {
            properties(parser, &mut given)?;
        } else {
            return Ok(CreateSchema { name, if_not_exists, properties: given });
        }
    }
}

pub(super) fn drop_schema(parser: &mut Parser) -> Result<Write> {
    parser.take_any(&SCHEMA);
    let if_exists = parser.take("IF EXISTS");
    let name = parser.parse_object_name(false)?;
    parser.refuse("CASCADE", "CASCADE")?;
    parser.take("RESTRICT");
    Ok(Write::DropSchema { name, if_exists })
}

pub(super) fn create_table(parser: &mut Parser) -> Result<CreateTable> {
    let must_exist = parser.take("REPLACE TABLE");
    let replace = must_exist || parser.take("CREATE OR REPLACE TABLE");
    if !replace {
        parser.require("CREATE TABLE")?;
    }
    let if_not_exists = parser.take("IF NOT EXISTS");
    let name = parser.parse_object_name(false)?;
    Ok(CreateTable { name, replace, must_exist, if_not_exists, body: body(parser).map(Box::new) })
}

fn body(parser: &mut Parser) -> Result<TableBody> {
    let mut definition = Definition::default();
    if parser.peek_token_ref().token == Token::LParen {
        definition.columns = parser.bracketed(|parser| {
            parser.refuse("PRIMARY KEY", "a constraint other than NOT NULL")?;
            let name = parser.name()?.value;
            types::column(parser, &name)
        })?;
    }
    let (start, listed) = (parser.index(), definition.columns.len());
    loop {
        if parser.take("USING") {
            parser.require("iceberg")?;
        } else if definition.partitioning.is_empty() && parser.take("PARTITIONED BY") {
            definition.partitioning = parser.bracketed(|parser| term_or_column(parser, &mut definition.columns))?;
        } else if definition.location.is_none() && parser.take("LOCATION") {
            definition.location = Some(parser.text()?);
        } else if parser.take("COMMENT") {
            set(&mut definition.properties, "comment".to_owned(), parser.text()?)?;
        } else if parser.take_any(&["WITH", "TBLPROPERTIES"]) {
            properties(parser, &mut definition.properties)?;
        } else {
            break;
        }
    }
    let has_clauses = parser.index() > start;
    let query = parser.after("AS", |parser| Ok(parser.parse_query()?))?;
    parser.end()?;
    if query.is_some() && definition.columns.len() > listed {
        return plan_err!("with AS and a query, a column in PARTITIONED BY takes no type");
    }
    if definition.columns.is_empty() && query.is_none() {
        return plan_err!("CREATE TABLE needs columns in parentheses, or AS and a query");
    }
    Ok(TableBody { definition, has_clauses, query })
}

/// As in Hive, a name with a type adds a column after the others, and partitions by it.
fn term_or_column(parser: &mut Parser, columns: &mut Vec<Field>) -> Result<PartitionField> {
    if !matches!(parser.peek_nth_token_ref(1).token, Token::Word(_)) {
        return term(parser);
    }
    let name = parser.name()?.value;
    columns.push(types::column(parser, &name)?);
    Ok(PartitionField { column: vec![name], transform: Transform::Identity, name: None })
}

/// A column, or a transform of one, as a partition field without a name.
pub(super) fn term(parser: &mut Parser) -> Result<PartitionField> {
    let field = |column, transform| PartitionField { column, transform, name: None };
    if parser.peek_nth_token_ref(1).token != Token::LParen {
        return Ok(field(parser.column()?, Transform::Identity));
    }
    let name = parser.name()?.value.to_lowercase();
    let (mut columns, mut sizes) = (Vec::new(), Vec::new());
    parser.bracketed(|parser| match parser.peek_token_ref().token {
        Token::Word(_) => parser.column().map(|column| columns.push(column)),
        _ => parser.number("a column or a positive number").map(|size| sizes.push(size)),
    })?;
    let transform = match (name.as_str(), sizes.as_slice()) {
        ("identity", []) => Some(Transform::Identity),
        ("year" | "years", []) => Some(Transform::Year),
        ("month" | "months", []) => Some(Transform::Month),
        ("day" | "days" | "date", []) => Some(Transform::Day),
        ("hour" | "hours" | "date_hour", []) => Some(Transform::Hour),
        ("bucket", &[count]) => Some(Transform::Bucket(count)),
        ("truncate", &[width]) => Some(Transform::Truncate(width)),
        _ => None,
    };
    match (transform, <[_; 1]>::try_from(columns)) {
        (Some(transform), Ok([column])) => Ok(field(column, transform)),
        _ => plan_err!(
            "{name}(…) is no transform; there are year(c), month(c), day(c), hour(c), bucket(N, c) and truncate(N, c)"
        ),
    }
}

/// A term with its direction. As in Spark, NULL is the least value unless the key says otherwise.
pub(super) fn sort_key(parser: &mut Parser) -> Result<SortField> {
    let PartitionField { column, transform, .. } = term(parser)?;
    let descending = !parser.take("ASC") && parser.take("DESC");
    let nulls_first = parser.take("NULLS FIRST") || !parser.take("NULLS LAST") && !descending;
    Ok(SortField { column, transform, descending, nulls_first })
}

/// Adds the properties in parentheses to those `given` before.
pub(super) fn properties(parser: &mut Parser, given: &mut Properties) -> Result<()> {
    let property = |parser: &mut Parser| {
        let key = key(parser)?;
        let _ = parser.consume_token(&Token::Eq);
        let value = match (["true", "false"].into_iter().find(|word| parser.take(word)), parser.peek_token().token) {
            (Some(word), _) => word.to_owned(),
            (None, Token::Number(..) | Token::Minus) => parser.number("a number")?,
            (None, _) => parser.text()?,
        };
        set(given, key, value)
    };
    parser.bracketed(property).map(drop)
}

pub(super) fn key(parser: &mut Parser) -> Result<String> {
    match parser.peek_token_ref().token {
        Token::Word(_) => Ok(parser.column()?.join(".")),
        _ => parser.text(),
    }
}

fn set(properties: &mut Properties, key: String, value: String) -> Result<()> {
    match properties.insert(key.clone(), value) {
        Some(_) => plan_err!("the property '{key}' is given twice"),
        None => Ok(()),
    }
}
