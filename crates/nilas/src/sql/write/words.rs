//! Reads words by their spelling, since many of Spark's are not among sqlparser's keywords, and other small parts.

use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

/// Whether `token` is `word` in any letter case, without quotes.
pub(super) fn is(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

/// A `phrase` is one or more words with a space between them.
pub(super) trait Words: Sized {
    /// Whether `phrase` comes next.
    fn peek(&self, phrase: &str) -> bool;

    /// Passes over `phrase`, and says whether it came next.
    fn take(&mut self, phrase: &str) -> bool;

    /// The error for the next token, which is not `what`.
    fn lacks<T>(&self, what: &str) -> Result<T>;

    /// A name. A text in single quotes is none.
    fn name(&mut self) -> Result<Ident>;

    /// A text in single quotes.
    fn text(&mut self) -> Result<String>;

    /// A whole number that fits `T`, which may have a minus sign.
    fn number<T: std::str::FromStr>(&mut self, what: &str) -> Result<T>;

    /// One or more items with commas between them.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>>;

    /// A list in parentheses.
    fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>>;

    /// Names with dots between them.
    fn path(&mut self) -> Result<Vec<Ident>>;

    /// Fails unless only semicolons are left.
    fn end(&mut self) -> Result<()>;

    fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    fn require(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { self.lacks(phrase) }
    }

    /// Refuses `what` if `phrase` comes next.
    fn refuse(&self, phrase: &str, what: &str) -> Result<()> {
        if self.peek(phrase) { not_impl_err!("{what} is not supported") } else { Ok(()) }
    }

    /// What `part` reads, if `phrase` comes next.
    fn after<T>(&mut self, phrase: &str, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.take(phrase).then(|| part(self)).transpose()
    }

    /// The names of a path, without their quotes.
    fn column(&mut self) -> Result<Vec<String>> {
        Ok(self.path()?.into_iter().map(|name| name.value).collect())
    }
}

impl Words for Parser<'_> {
    fn peek(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(at, word)| is(&self.peek_nth_token_ref(at).token, word))
    }

    fn take(&mut self, phrase: &str) -> bool {
        let found = self.peek(phrase);
        phrase.split(' ').filter(|_| found).for_each(|_| self.advance_token());
        found
    }

    fn lacks<T>(&self, what: &str) -> Result<T> {
        Ok(self.expected_ref(what, self.peek_token_ref())?)
    }

    fn name(&mut self) -> Result<Ident> {
        match &self.peek_token_ref().token {
            Token::Word(word) if !word.value.is_empty() => Ok(self.parse_identifier()?),
            _ => self.lacks("a name"),
        }
    }

    fn text(&mut self) -> Result<String> {
        let (Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text)) = self.peek_token().token else {
            return self.lacks("a text in single quotes");
        };
        self.advance_token();
        Ok(text)
    }

    fn number<T: std::str::FromStr>(&mut self, what: &str) -> Result<T> {
        let sign = if self.consume_token(&Token::Minus) { "-" } else { "" };
        let Token::Number(digits, _) = &self.peek_token_ref().token else { return self.lacks(what) };
        let Ok(number) = format!("{sign}{}", digits.replace('_', "")).parse() else { return self.lacks(what) };
        self.advance_token();
        Ok(number)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_token(&Token::LParen)?;
        let items = self.list(item)?;
        self.expect_token(&Token::RParen)?;
        Ok(items)
    }

    fn path(&mut self) -> Result<Vec<Ident>> {
        let mut names = vec![self.name()?];
        while self.consume_token(&Token::Period) {
            names.push(self.name()?);
        }
        Ok(names)
    }

    fn end(&mut self) -> Result<()> {
        self.refuse("RETURNING", "RETURNING")?;
        while self.consume_token(&Token::SemiColon) {}
        if self.peek_token_ref().token == Token::EOF { Ok(()) } else { self.lacks("the end of the statement") }
    }
}
