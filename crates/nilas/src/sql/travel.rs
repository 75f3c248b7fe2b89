//! Brings the clauses of time travel into the forms that sqlparser reads, token by token.
//!
//! It knows `TIMESTAMP AS OF <expression>` and `VERSION AS OF <number>`. So `FOR` is dropped, the standard's
//! `SYSTEM_` words are replaced, and a name or a negative id becomes the text of a number token, which [`version`]
//! reads back. These words are also names, as in `SELECT version AS of`, but then no value can follow them.

use datafusion::sql::sqlparser::ast::{Expr, Value, ValueWithSpan};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::tokens::{is_blank, keyword};
use crate::error::Error;

const BLANK: Token = Token::Whitespace(Whitespace::Space);

/// Prepares the clauses among `tokens`, and says whether there may be any.
pub(super) fn prepare(tokens: &mut [TokenWithSpan]) -> bool {
    let mut words: Vec<&mut Token> = tokens.iter_mut().map(|it| &mut it.token).filter(|it| !is_blank(it)).collect();
    let mut found = false;
    for at in 1..words.len().saturating_sub(3) {
        if let [before, kind, as_word, of, value @ ..] = &mut words[at - 1..]
            && [keyword(as_word), keyword(of)] == [Keyword::AS, Keyword::OF]
        {
            found |= prepare_clause(before, kind, value);
        }
    }
    // With time travel on, the parser takes these for Snowflake's clauses wherever they are a table's alias.
    for at in (0..words.len()).filter(|_| found) {
        let is_operator = words.get(at + 1).is_some_and(|next| keyword(next) == Keyword::TIME);
        if let Token::Word(word) = &mut *words[at]
            && matches!(word.keyword, Keyword::AT | Keyword::BEFORE | Keyword::CHANGES)
            && !is_operator
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    found
}

fn prepare_clause(before: &mut Token, kind: &mut Token, value: &mut [&mut Token]) -> bool {
    let Token::Word(word) = &*kind else { return false };
    let has_for = keyword(before) == Keyword::FOR;
    let meaning = match word.value.to_ascii_uppercase().as_str() {
        _ if word.quote_style.is_some() => return false,
        "TIMESTAMP" => "TIMESTAMP",
        "SYSTEM_TIME" if has_for => "TIMESTAMP",
        "VERSION" | "SYSTEM_VERSION" if as_number(value) || has_for => "VERSION",
        // As it stands, the parser reads an alias here, or says that a version is missing.
        "VERSION" => return true,
        _ => return false,
    };
    if !word.value.eq_ignore_ascii_case(meaning) {
        *kind = Token::make_keyword(meaning);
    }
    if has_for {
        *before = BLANK;
    }
    true
}

/// Makes one token that passes for a number of the version at the start of `tokens`, if there is one.
fn as_number(tokens: &mut [&mut Token]) -> bool {
    match tokens {
        [Token::Number(..) | Token::Placeholder(_), ..] => {}
        [first @ Token::SingleQuotedString(_), ..] => {
            let Token::SingleQuotedString(name) = &**first else { return false };
            **first = Token::Number(format!("'{}'", name.replace('\'', "''")), false);
        }
        [sign @ Token::Minus, Token::Number(digits, _), ..] => {
            digits.insert(0, '-');
            **sign = BLANK;
        }
        _ => return false,
    }
    true
}

/// Turns `DESCRIBE t VERSION AS OF 1`, whose clause is prepared, into `DESCRIBE FROM t VERSION AS OF 1`.
pub(super) fn describe_as_query(tokens: &mut Vec<TokenWithSpan>) {
    let words: Vec<_> = tokens.iter().map(|it| &it.token).enumerate().filter(|(_, it)| !is_blank(it)).collect();
    let [(_, first), (at, name), rest @ ..] = words.as_slice() else { return };
    let dotted = rest.chunks(2).take_while(|pair| *pair[0].1 == Token::Period).count();
    let after: Vec<_> = rest.iter().skip(2 * dotted).take(3).map(|(_, it)| keyword(it)).collect();
    if matches!(keyword(first), Keyword::DESCRIBE | Keyword::DESC)
        && !matches!(keyword(name), Keyword::SELECT | Keyword::FROM)
        && matches!(after[..], [Keyword::VERSION | Keyword::TIMESTAMP, Keyword::AS, Keyword::OF])
    {
        let at = *at;
        tokens.insert(at, TokenWithSpan::wrap(Token::make_keyword("FROM")));
    }
}

/// The error of a statement that does not parse, with the form of the clause that is the likely cause.
pub(super) fn with_advice(error: Error) -> Error {
    let form = "AS OF follows a table's name, before its alias, and takes an id, or a name or time in single quotes";
    Error::invalid(format_args!("{error} ({form})"))
}

/// The value that was written after `VERSION AS OF`.
pub(crate) fn version(parsed: Expr) -> Expr {
    if let Expr::Value(ValueWithSpan { value: Value::Number(text, _), .. }) = &parsed
        && let Some(name) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''))
    {
        return Expr::value(Value::SingleQuotedString(name.replace("''", "'")));
    }
    parsed
}
