//! Parses the statements that write to Iceberg tables, as Spark spells them.
//!
//! sqlparser reads only their names, expressions and queries. Its own forms of these statements hold the clauses of
//! many dialects, and none of Iceberg's.

mod alter;
mod define;
mod maintain;
mod rows;
mod types;
mod words;

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{ObjectName, With};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use nilas_write::Alteration;

pub(crate) use self::define::{CreateSchema, CreateTable, TableBody};
pub(crate) use self::maintain::{Call, Optimize};
pub(crate) use self::rows::{Assignment, Clause, Dml, Insert, Match, Merge, Then};
use self::words::Words;
use super::tokens::{is_blank, keyword};

const DML: [Keyword; 5] = [Keyword::INSERT, Keyword::DELETE, Keyword::UPDATE, Keyword::MERGE, Keyword::TRUNCATE];

/// A statement that writes.
pub(crate) enum Write {
    Rows(Option<With>, Box<Dml>),
    Explain(Box<Write>),
    CreateSchema(CreateSchema),
    DropSchema { name: ObjectName, if_exists: bool },
    CreateTable(CreateTable),
    Alter(ObjectName, Vec<Alteration>),
    Optimize(Box<Optimize>),
    Call(Call),
}

/// Whether the first words of a statement make it one for [`parse`].
pub(super) fn is_write(tokens: &[TokenWithSpan]) -> bool {
    use Keyword::*;
    let tokens = tokens.iter().map(|token| &token.token).filter(|token| !is_blank(token));
    let tokens = tokens.skip_while(|token| **token == Token::SemiColon);
    let mut explained = tokens.clone().skip_while(|token| matches!(keyword(token), EXPLAIN | ANALYZE | VERBOSE));
    let first = explained.next().map(keyword);
    if first == Some(WITH) {
        return after_with(explained).is_some_and(|word| DML.contains(&word));
    }
    let words: Vec<_> = tokens.take(4).collect();
    let is_schema = |token: &Token| define::SCHEMA.iter().any(|word| words::is(token, word));
    match words.iter().map(|token| keyword(token)).collect::<Vec<_>>().as_slice() {
        [CREATE | REPLACE | ALTER, TABLE, ..] | [CREATE, OR, REPLACE, TABLE] | [OPTIMIZE | CALL, ..] => true,
        [CREATE | DROP, _, ..] => is_schema(words[1]),
        _ => first.is_some_and(|word| DML.contains(&word)),
    }
}

/// The word that follows the last query of a `WITH` clause.
fn after_with<'t>(tokens: impl Iterator<Item = &'t Token>) -> Option<Keyword> {
    let (mut open, mut just_closed) = (0usize, false);
    for token in tokens {
        if just_closed && *token != Token::Comma && keyword(token) != Keyword::AS {
            return Some(keyword(token));
        }
        open = (open + usize::from(*token == Token::LParen)).checked_sub(usize::from(*token == Token::RParen))?;
        just_closed = open == 0 && *token == Token::RParen;
    }
    None
}

pub(super) fn parse(parser: &mut Parser) -> Result<Write> {
    while parser.consume_token(&Token::SemiColon) {}
    if ["CREATE TABLE", "CREATE OR REPLACE TABLE", "REPLACE TABLE"].iter().any(|start| parser.peek(start)) {
        return define::create_table(parser).map(Write::CreateTable);
    }
    let write = if parser.take("EXPLAIN") {
        parser.refuse("ANALYZE", "EXPLAIN ANALYZE of a statement that writes")?;
        parser.refuse("VERBOSE", "EXPLAIN VERBOSE of a statement that writes")?;
        Write::Explain(Box::new(dml(parser)?))
    } else if parser.take("CREATE") {
        Write::CreateSchema(define::create_schema(parser)?)
    } else if parser.take("DROP") {
        define::drop_schema(parser)?
    } else if parser.take("ALTER TABLE") {
        Write::Alter(parser.parse_object_name(false)?, alter::alterations(parser)?)
    } else if parser.take("OPTIMIZE") {
        Write::Optimize(Box::new(maintain::optimize(parser)?))
    } else if parser.take("CALL") {
        Write::Call(maintain::call(parser)?)
    } else {
        dml(parser)?
    };
    parser.end()?;
    Ok(write)
}

fn dml(parser: &mut Parser) -> Result<Write> {
    let mut with = None;
    if parser.take("WITH") {
        let recursive = parser.take("RECURSIVE");
        let cte_tables = parser.parse_comma_separated(Parser::parse_cte)?;
        with = Some(With { with_token: AttachedToken::empty(), recursive, cte_tables });
    }
    Ok(Write::Rows(with, Box::new(rows::parse(parser)?)))
}
