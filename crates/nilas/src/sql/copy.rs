//! Parses `COPY`, with options in parentheses as PostgreSQL and DuckDB write them.
//!
//! ```text
//! COPY { (query) | table [AS OF clause] [(column, ...)] } TO 'path' [[WITH] (name [value], ...)]
//! ```

use std::collections::VecDeque;

use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::sql::parser::{CopyToSource, CopyToStatement, DFParser, Statement};
use datafusion::sql::sqlparser::ast::{Expr, Query, SelectItem, SetExpr, TableFactor, Value};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{IsOptional, Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

/// As [`DFParser::parse_statements`], with our `COPY` in first place. Its source is always a query.
pub(super) fn parse_statements(parser: &mut DFParser) -> Result<VecDeque<Statement>> {
    while parser.parser.consume_token(&Token::SemiColon) {}
    if !parser.parser.parse_keyword(Keyword::COPY) {
        return parser.parse_statements();
    }
    let copy = copy(&mut parser.parser)?;
    let mut statements = parser.parse_statements()?;
    statements.push_front(Statement::CopyTo(copy));
    Ok(statements)
}

fn copy(parser: &mut Parser) -> Result<CopyToStatement> {
    let query = match parser.consume_token(&Token::LParen) {
        true => parser.parse_query().and_then(|query| parser.expect_token(&Token::RParen).map(|_| query))?,
        false => table(parser)?,
    };
    if parser.parse_keyword(Keyword::FROM) {
        return not_impl_err!("COPY FROM is not supported; to read a file, write FROM 'path' in a query");
    }
    parser.expect_keyword_is(Keyword::TO)?;
    let found = parser.next_token();
    let (Token::SingleQuotedString(target) | Token::EscapedStringLiteral(target)) = found.token else {
        return Ok(parser.expected("a path in single quotes", found)?);
    };
    let mut options = Vec::new();
    if parser.parse_keyword(Keyword::WITH) || parser.peek_token_ref().token == Token::LParen {
        parser.expect_token(&Token::LParen)?;
        options = parser.parse_comma_separated(option)?;
        parser.expect_token(&Token::RParen)?;
    }
    if !matches!(parser.peek_token_ref().token, Token::EOF | Token::SemiColon) {
        return Ok(parser.expected("options in parentheses, such as (FORMAT csv), or the end", parser.peek_token())?);
    }
    let source = CopyToSource::Query(query);
    Ok(CopyToStatement { source, target, partitioned_by: Vec::new(), stored_as: None, options })
}

/// The query that selects a table, or the listed columns of it.
fn table(parser: &mut Parser) -> Result<Box<Query>, ParserError> {
    let table = (parser.parse_object_name(false)?, parser.maybe_parse_table_version()?);
    let columns = parser.parse_parenthesized_column_list(IsOptional::Optional, false)?;
    let mut query = Parser::new(&GenericDialect).try_with_sql("SELECT * FROM t")?.parse_query()?;
    if let SetExpr::Select(select) = &mut *query.body
        && let TableFactor::Table { name, version, .. } = &mut select.from[0].relation
    {
        (*name, *version) = table;
        if !columns.is_empty() {
            select.projection = columns.into_iter().map(Expr::Identifier).map(SelectItem::UnnamedExpr).collect();
        }
    }
    Ok(query)
}

/// A name, and the text of its value, which is empty if it has none.
fn option(parser: &mut Parser) -> Result<(String, Value), ParserError> {
    let name = parser.parse_identifier()?.value;
    let _ = parser.consume_token(&Token::Eq);
    let found = parser.next_token();
    let value = match found.token {
        Token::Word(word) => word.value,
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) | Token::Number(text, _) => text,
        Token::Comma | Token::RParen => {
            parser.prev_token();
            String::new()
        }
        // No option of ours takes a list. Reading it lets the binder refuse the option by name.
        Token::LParen => {
            parser.prev_token();
            parser.parse_parenthesized_column_list(IsOptional::Mandatory, false)?;
            "(...)".to_owned()
        }
        _ => return parser.expected(&format!("a word or a string as the value of {name}"), found),
    };
    Ok((name, Value::SingleQuotedString(value)))
}
