//! From text to a syntax tree: tokens, limits, and the refusal of what would otherwise be ignored.

pub(crate) mod limits;
pub(crate) mod refuse;
pub(crate) mod script;
mod tokens;

use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::error::{Error, Result, Translate};

/// Parses one statement, which is within the limits that its tokens can show.
pub(crate) fn parse(sql: &str) -> Result<Statement> {
    limits::check_length(sql)?;
    let (tokens, ended) = tokens::tokenize(sql);
    ended.map_err(Error::syntax)?;
    let words: Vec<&Token> = tokens.iter().map(|token| &token.token).filter(|token| !tokens::is_blank(token)).collect();
    limits::check_tokens(&words)?;
    refuse::writes(&words)?;
    let time_travel = refuse::time_travel(&words);

    let parser = DFParserBuilder::new(tokens).with_recursion_limit(limits::PARSER_RECURSION).build();
    let mut statements = match parser.and_then(|mut parser| parser.parse_statements()).translate() {
        Ok(statements) => statements,
        // The words of time travel are also names, so they count only where the statement makes no other sense.
        Err(error) => return Err(time_travel.unwrap_or(error)),
    };
    match (statements.pop_front(), statements.len()) {
        (Some(statement), 0) => Ok(statement),
        (Some(_), more) => Err(Error::invalid(format_args!("expected one statement, found {}", more + 1))),
        (None, _) => Err(Error::invalid("expected a statement, found none")),
    }
}
