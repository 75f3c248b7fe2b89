//! Parses `OPTIMIZE` and `CALL`.

use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::{Array, Expr, Ident, ObjectName};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use nilas_write::SortField;

use super::define::sort_key;
use super::rows::expr;
use super::words::Words;

pub(crate) struct Optimize {
    pub(crate) table: ObjectName,
    /// Whether it is `OPTIMIZE t DELETES`, which takes no other clause.
    pub(crate) deletes: bool,
    pub(crate) filter: Option<Expr>,
    pub(crate) order: Vec<SortField>,
}

pub(crate) struct Call {
    pub(crate) name: Vec<Ident>,
    /// Each with its name, if it is given by name.
    pub(crate) arguments: Vec<(Option<Ident>, Expr)>,
}

pub(super) fn optimize(parser: &mut Parser) -> Result<Optimize> {
    parser.take("TABLE");
    let table = parser.parse_object_name(false)?;
    if parser.take("DELETES") {
        return Ok(Optimize { table, deletes: true, filter: None, order: Vec::new() });
    }
    let filter = parser.after("WHERE", expr)?;
    let order = parser.after("ORDER BY", |parser| parser.list(sort_key))?.unwrap_or_default();
    Ok(Optimize { table, deletes: false, filter, order })
}

pub(super) fn call(parser: &mut Parser) -> Result<Call> {
    let argument = |parser: &mut Parser| {
        let name = (parser.peek_nth_token_ref(1).token == Token::RArrow).then(|| parser.name()).transpose()?;
        let _ = name.is_some() && parser.consume_token(&Token::RArrow);
        // Spark writes a list as a call.
        if parser.peek_nth_token_ref(1).token == Token::LParen && parser.take("ARRAY") {
            return Ok((name, Expr::Array(Array { elem: parser.bracketed(expr)?, named: false })));
        }
        Ok((name, expr(parser)?))
    };
    let name = parser.path()?;
    let has_none = parser.consume_tokens(&[Token::LParen, Token::RParen]);
    Ok(Call { name, arguments: if has_none { Vec::new() } else { parser.bracketed(argument)? } })
}
