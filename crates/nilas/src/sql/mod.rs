//! From text to a syntax tree: tokens, limits, and the refusal of what would otherwise be ignored.

mod copy;
mod dialect;
pub(crate) mod limits;
mod placeholders;
pub(crate) mod refuse;
pub(crate) mod script;
mod tokens;
pub(crate) mod travel;
pub(crate) mod write;

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{DFParser, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use self::dialect::Nilas;
use crate::error::{Error, Result, Translate};

/// A list holds names and literals, and may be parsed on a small stack.
const LIST_RECURSION: usize = 8;

/// One statement's tokens, which are within the limits that tokens can show.
pub(crate) struct Tokens {
    pub(crate) text: Arc<str>,
    tokens: Vec<TokenWithSpan>,
    /// Whether the statement, views aside, is so small that any thread's stack can plan it.
    pub(crate) small: bool,
    /// How many values it takes.
    pub(crate) parameters: usize,
}

impl Tokens {
    pub(crate) fn read(sql: &str) -> Result<Self> {
        limits::check_length(sql)?;
        let (mut tokens, ended) = tokens::tokenize(sql);
        ended.map_err(Error::syntax)?;
        let parameters = placeholders::number(&mut tokens)?;
        let words: Vec<&Token> = tokens.iter().map(|token| &token.token).filter(|t| !tokens::is_blank(t)).collect();
        let small = limits::check_tokens(&words)?;
        Ok(Self { text: sql.into(), tokens, small, parameters })
    }

    /// Parses nothing but items with commas between them, as the value of an option holds them.
    pub(crate) fn parse_list<T>(self, item: impl Fn(&mut Parser) -> Result<T, ParserError>) -> Result<Vec<T>> {
        let dialect = Nilas::for_tokens(self.tokens.len());
        let mut parser =
            Parser::new(&dialect).with_recursion_limit(LIST_RECURSION).with_tokens_with_locations(self.tokens);
        let items =
            parser.parse_comma_separated(item).and_then(|items| parser.expect_token(&Token::EOF).map(|_| items));
        items.map_err(DataFusionError::from).translate()
    }

    /// Whether the statement is one for [`parse_write`](Self::parse_write).
    pub(crate) fn is_write(&self) -> bool {
        write::is_write(&self.tokens)
    }

    pub(crate) fn parse_write(self) -> Result<write::Write> {
        self.parse_with(|parser| write::parse(&mut parser.parser))
    }

    fn parse_with<T>(mut self, parse: impl FnOnce(&mut DFParser) -> Result<T, DataFusionError>) -> Result<T> {
        let dialect = Nilas::for_tokens(self.tokens.len()).with_time_travel(travel::prepare(&mut self.tokens));
        if dialect.has_time_travel {
            travel::describe_as_query(&mut self.tokens);
        }
        let parser = DFParserBuilder::new(self.tokens).with_dialect(&dialect);
        let parser = parser.with_recursion_limit(limits::PARSER_RECURSION).build();
        let parsed = parser.and_then(|mut parser| parse(&mut parser)).translate();
        if dialect.gave_up() {
            return Err(Error::syntax(
                "a deeply nested expression can be read in too many ways; look for a mistake in it",
            ));
        }
        parsed.map_err(|error| if dialect.has_time_travel { travel::with_advice(error) } else { error })
    }

    pub(crate) fn parse(self) -> Result<Statement> {
        let mut statements = self.parse_with(copy::parse_statements)?;
        match (statements.pop_front(), statements.len()) {
            (Some(statement), 0) => Ok(statement),
            (Some(_), more) => Err(Error::invalid(format_args!("expected one statement, found {}", more + 1))),
            (None, _) => Err(Error::invalid("expected a statement, found none")),
        }
    }
}

/// Whether a statement may commit to a catalog. For the command line and the server; it is no part of the API.
#[doc(hidden)]
pub fn may_commit(statement: &str) -> bool {
    Tokens::read(statement).is_ok_and(|tokens| tokens.is_write())
}

pub(crate) fn parse(sql: &str) -> Result<Statement> {
    Tokens::read(sql)?.parse()
}
