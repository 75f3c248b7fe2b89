//! Parses `INSERT`, `DELETE`, `TRUNCATE`, `UPDATE` and `MERGE`.

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{Expr, Ident, ObjectName, Query, TableFactor};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::words::Words;

/// A statement that changes rows.
pub(crate) enum Dml {
    Insert(Insert),
    Delete { table: Named, filter: Option<Expr> },
    Update { table: Named, assignments: Vec<Assignment>, filter: Option<Expr> },
    Merge(Box<Merge>),
}

/// The table that a statement changes.
pub(crate) struct Named {
    pub(crate) name: ObjectName,
    pub(crate) alias: Option<Ident>,
}

pub(crate) struct Insert {
    pub(crate) table: ObjectName,
    pub(crate) overwrite: bool,
    /// The columns of a `PARTITION` clause, each with its value if it has one.
    pub(crate) partition: Vec<(Ident, Option<Expr>)>,
    pub(crate) columns: Vec<Ident>,
    pub(crate) by_name: bool,
    pub(crate) query: Box<Query>,
}

pub(crate) struct Assignment {
    /// A column, perhaps with its table before it and fields after it.
    pub(crate) to: Vec<Ident>,
    pub(crate) value: Expr,
}

pub(crate) struct Merge {
    pub(crate) table: Named,
    pub(crate) source: TableFactor,
    pub(crate) on: Expr,
    pub(crate) clauses: Vec<Clause>,
}

/// One `WHEN` of a `MERGE`.
pub(crate) struct Clause {
    pub(crate) when: Match,
    pub(crate) condition: Option<Expr>,
    pub(crate) then: Then,
}

/// Which sides of a `MERGE` have a row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Match {
    Both,
    SourceOnly,
    TargetOnly,
}

pub(crate) enum Then {
    Delete,
    Update(Vec<Assignment>),
    Insert {
        columns: Vec<Vec<Ident>>,
        values: Vec<Expr>,
    },
    /// `UPDATE SET *` or `INSERT *`.
    Copy,
}

pub(super) fn parse(parser: &mut Parser) -> Result<Dml> {
    if parser.take("INSERT") {
        insert(parser).map(Dml::Insert)
    } else if parser.take("TRUNCATE") {
        parser.take("TABLE");
        Ok(Dml::Delete { table: Named { name: parser.parse_object_name(false)?, alias: None }, filter: None })
    } else if parser.take("DELETE") {
        parser.require("FROM")?;
        let table = named(parser)?;
        parser.refuse("USING", "USING in DELETE (write WHERE EXISTS, or MERGE)")?;
        Ok(Dml::Delete { table, filter: parser.after("WHERE", expr)? })
    } else if parser.take("UPDATE") {
        let table = named(parser)?;
        parser.require("SET")?;
        let assignments = parser.list(assignment)?;
        parser.refuse("FROM", "FROM in UPDATE (write MERGE)")?;
        Ok(Dml::Update { table, assignments, filter: parser.after("WHERE", expr)? })
    } else {
        parser.require("MERGE INTO")?;
        merge(parser).map(Box::new).map(Dml::Merge)
    }
}

pub(super) fn expr(parser: &mut Parser) -> Result<Expr> {
    Ok(parser.parse_expr()?)
}

fn named(parser: &mut Parser) -> Result<Named> {
    let name = parser.parse_object_name(false)?;
    let goes_on = ["WHERE", "SET", "USING", "RETURNING"].iter().any(|word| parser.peek(word));
    let has_alias = parser.take("AS") || !goes_on && matches!(parser.peek_token_ref().token, Token::Word(_));
    Ok(Named { name, alias: has_alias.then(|| parser.name()).transpose()? })
}

fn assignment(parser: &mut Parser) -> Result<Assignment> {
    let to = parser.path()?;
    parser.expect_token(&Token::Eq)?;
    Ok(Assignment { to, value: parser.parse_expr()? })
}

fn insert(parser: &mut Parser) -> Result<Insert> {
    let overwrite = parser.take("OVERWRITE");
    if !parser.take("INTO") && !overwrite {
        return parser.lacks("INTO or OVERWRITE");
    }
    parser.take("TABLE");
    let table = parser.parse_object_name(false)?;
    let fixed =
        |parser: &mut Parser| Ok((parser.name()?, parser.consume_token(&Token::Eq).then(|| expr(parser)).transpose()?));
    let partition = parser.after("PARTITION", |parser| parser.bracketed(fixed))?.unwrap_or_default();
    // A query may start with a parenthesis too.
    let [open, name, next] = [0, 1, 2].map(|at| &parser.peek_nth_token_ref(at).token);
    let has_columns = matches!((open, name, next), (Token::LParen, Token::Word(_), Token::Comma | Token::RParen));
    let columns = if has_columns { parser.bracketed(Words::name)? } else { Vec::new() };
    let by_name = !has_columns && parser.take("BY NAME");
    let query = parser.parse_query()?;
    parser.refuse("ON", "ON CONFLICT (write MERGE)")?;
    Ok(Insert { table, overwrite, partition, columns, by_name, query })
}

fn merge(parser: &mut Parser) -> Result<Merge> {
    let table = named(parser)?;
    parser.require("USING")?;
    let source = parser.parse_table_factor()?;
    parser.require("ON")?;
    let (on, mut clauses) = (parser.parse_expr()?, Vec::<Clause>::new());
    while clauses.is_empty() || parser.peek("WHEN") {
        let next = clause(parser)?;
        if clauses.iter().any(|earlier| earlier.when == next.when && earlier.condition.is_none()) {
            return plan_err!("a WHEN clause can never act, since an earlier one of its kind has no condition");
        }
        clauses.push(next);
    }
    Ok(Merge { table, source, on, clauses })
}

fn clause(parser: &mut Parser) -> Result<Clause> {
    let when = if parser.take("WHEN MATCHED") {
        Match::Both
    } else if parser.take("WHEN NOT MATCHED BY SOURCE") {
        Match::TargetOnly
    } else if parser.take_any(&["WHEN NOT MATCHED BY TARGET", "WHEN NOT MATCHED"]) {
        Match::SourceOnly
    } else {
        return parser.lacks("WHEN MATCHED or WHEN NOT MATCHED");
    };
    let condition = parser.after("AND", expr)?;
    parser.require("THEN")?;
    let then = if when == Match::SourceOnly {
        parser.require("INSERT")?;
        insertion(parser)?
    } else if parser.take("DELETE") {
        Then::Delete
    } else if !parser.take("UPDATE SET") {
        return parser.lacks("UPDATE SET or DELETE");
    } else if when == Match::Both && parser.consume_token(&Token::Mul) {
        Then::Copy
    } else {
        Then::Update(parser.list(assignment)?)
    };
    Ok(Clause { when, condition, then })
}

fn insertion(parser: &mut Parser) -> Result<Then> {
    if parser.consume_token(&Token::Mul) {
        return Ok(Then::Copy);
    }
    let columns = if parser.peek("VALUES") { Vec::new() } else { parser.bracketed(Words::path)? };
    parser.require("VALUES")?;
    Ok(Then::Insert { columns, values: parser.bracketed(expr)? })
}
