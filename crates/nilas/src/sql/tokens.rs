//! Reads and classifies tokens.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::dialect::Nilas;

/// The tokens of `text` up to the first error, and that error.
pub(super) fn tokenize(text: &str) -> (Vec<TokenWithSpan>, Result<(), TokenizerError>) {
    let mut tokens = Vec::new();
    let ended = Tokenizer::new(&Nilas::for_tokens(0), text).tokenize_with_location_into_buf(&mut tokens);
    (tokens, ended)
}

/// Whether the token is white space or a comment.
pub(super) fn is_blank(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

pub(super) fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}
