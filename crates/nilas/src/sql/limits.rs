//! Limits on a statement's size and shape.
//!
//! Trees are planned, run and dropped by recursion. All but small statements are planned on a large stack, but each
//! must run on a 2 MB one, in a debug build too. The tokens bound the depth of the syntax tree before it exists;
//! the binder then measures it exactly, through views and `WITH` queries too.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::keyword;
use crate::error::{Error, Result};

/// The longest statement. Its tokens and syntax tree take a few hundred times as much.
pub(crate) const MAX_BYTES: usize = 1 << 20;

/// The most brackets, `CASE`s and views within each other. A level takes tens of kilobytes of the parser's stack.
pub(crate) const MAX_NESTING: usize = 32;

/// The parser counts up to three steps for each level of nesting.
pub(super) const PARSER_RECURSION: usize = 3 * MAX_NESTING + 4;

/// The greatest depth of a statement, in operators.
pub(crate) const MAX_DEPTH: usize = 256;

/// The depth of a `SELECT`, join, `INTERSECT` or `EXCEPT`, each of which becomes several nodes of a plan.
pub(crate) const STEP_DEPTH: usize = 4;

/// The most `SELECT`s and tables once views and `WITH` queries are expanded, which can double them at each step.
pub(crate) const MAX_RELATIONS: usize = 2_000;

/// The most operators in one expression. A chain of them is shallow enough to be parsed, measured and dropped.
const MAX_OPERATORS: usize = 2_000;

/// The most subqueries in expressions, `BETWEEN`s and `coalesce`s within each other. Each doubles the optimiser's work.
const MAX_DOUBLINGS: usize = 8;

/// What any stack can plan. In a debug build, an operator or a level of nesting takes tens of kilobytes.
const SMALL_TOKENS: usize = 100;
const SMALL_DEPTH: usize = 12;

pub(crate) fn check_doublings(count: usize) -> Result<()> {
    if count > MAX_DOUBLINGS {
        return Err(Error::invalid(format_args!(
            "too many subqueries, BETWEENs or coalesces are within each other: the limit is {MAX_DOUBLINGS}"
        )));
    }
    Ok(())
}

pub(crate) fn too_nested() -> Error {
    Error::invalid(format_args!("the statement is nested too deeply: the limit is {MAX_NESTING} levels"))
}

pub(crate) fn too_deep() -> Error {
    Error::invalid(format_args!(
        "the statement chains too many operators, joins or queries: the limit is a depth of {MAX_DEPTH}"
    ))
}

pub(crate) fn check_depth(depth: usize) -> Result<usize> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { Ok(depth) }
}

pub(crate) fn check_relations(count: usize) -> Result<()> {
    if count > MAX_RELATIONS {
        return Err(Error::invalid(format_args!(
            "the statement reads too many tables and queries: the limit is {MAX_RELATIONS}"
        )));
    }
    Ok(())
}

pub(super) fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_BYTES {
        return Err(Error::invalid(format_args!("the statement is too long: the limit is {MAX_BYTES} bytes")));
    }
    Ok(())
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Opener {
    #[default]
    Bracket,
    Case,
    /// The `<` of a type such as `ARRAY<INT>`.
    Angle,
}

/// The tokens between an opener and its closer: a list of items, each a chain of operators.
#[derive(Default)]
struct Group {
    opener: Opener,
    set_operators: usize,
    /// The operators of the current item.
    operators: usize,
    /// The depth of the deepest group within the current item.
    inner: usize,
    /// The depth of the deepest finished item.
    deepest: usize,
}

impl Group {
    fn depth(&self) -> usize {
        self.set_operators + self.deepest.max(self.operators + self.inner)
    }

    fn end_item(&mut self) {
        self.deepest = self.deepest.max(self.operators + self.inner);
        (self.operators, self.inner) = (0, 0);
    }
}

/// The open groups; `current` is the innermost.
#[derive(Default)]
struct Groups {
    around: Vec<Group>,
    current: Group,
}

impl Groups {
    fn open(&mut self, opener: Opener) {
        self.around.push(std::mem::replace(&mut self.current, Group { opener, ..Group::default() }));
    }

    /// Closes the innermost group, and says what opened it.
    fn close(&mut self) -> Option<Opener> {
        let closed = std::mem::replace(&mut self.current, self.around.pop()?);
        self.current.inner = self.current.inner.max(closed.depth());
        Some(closed.opener)
    }

    fn close_if(&mut self, opener: Opener) {
        if self.current.opener == opener {
            self.close();
        }
    }

    fn word(&mut self, word: Keyword) {
        use Keyword::*;
        match word {
            CASE => self.open(Opener::Case),
            END => self.close_if(Opener::Case),
            WHEN | THEN | ELSE if self.current.opener == Opener::Case => self.current.end_item(),
            UNION | INTERSECT | EXCEPT | MINUS => {
                self.current.set_operators += 1;
                self.current.end_item();
            }
            AND | OR | XOR | NOT | NOTNULL | IS | IN | BETWEEN | LIKE | ILIKE | RLIKE | REGEXP | SIMILAR | MATCH
            | MEMBER | OPERATOR | DIV | AT | COLLATE | OVERLAPS | PIVOT | UNPIVOT | JOIN => self.current.operators += 1,
            _ => {}
        }
    }
}

/// Refuses tokens that could form a tree too deep to parse or drop. Says whether the statement is small.
///
/// `tokens` holds no white space.
pub(super) fn check_tokens(tokens: &[&Token]) -> Result<bool> {
    let mut groups = Groups::default();
    let mut previous = &Token::EOF;
    let (mut prefixes, mut dimensions, mut nesting) = (0, 0, 0);
    let mut explained: Option<usize> = None;
    for &token in tokens {
        let after_type = matches!(keyword(previous), Keyword::ARRAY | Keyword::STRUCT | Keyword::MAP);
        match token {
            Token::LParen | Token::LBrace => groups.open(Opener::Bracket),
            Token::LBracket => {
                groups.current.operators += 1;
                groups.open(Opener::Bracket);
            }
            Token::RParen | Token::RBrace | Token::RBracket => {
                while groups.close().is_some_and(|opener| opener != Opener::Bracket) {}
            }
            Token::Lt if after_type => groups.open(Opener::Angle),
            Token::Gt if groups.current.opener == Opener::Angle => groups.close_if(Opener::Angle),
            Token::ShiftRight if groups.current.opener == Opener::Angle => {
                groups.close_if(Opener::Angle);
                groups.close_if(Opener::Angle);
            }
            Token::Comma | Token::SemiColon => groups.current.end_item(),
            Token::Word(_) if *previous == Token::Period => {}
            Token::Word(word) => groups.word(word.keyword),
            Token::Number(..) | Token::SingleQuotedString(_) => {}
            _ => groups.current.operators += 1,
        }
        // The parser recurses on these without counting.
        match keyword(token) {
            Keyword::EXPLAIN if *previous == Token::EOF => {}
            Keyword::EXPLAIN | Keyword::INTERVAL => prefixes += 1,
            Keyword::NoKeyword if !matches!(token, Token::LParen | Token::RParen) => prefixes = 0,
            _ => {}
        }
        // One `EXPLAIN` may hold another, with options of any shape between them.
        if keyword(token) == Keyword::EXPLAIN && *previous != Token::Period {
            let is_first = matches!(previous, Token::EOF | Token::SemiColon);
            explained = explained.map(|inner| inner + 1).or(is_first.then_some(0));
        }
        // Each `[]` after a type nests it once more.
        match token {
            Token::LBracket if *previous == Token::RBracket => dimensions += 1,
            Token::RBracket | Token::Number(..) => {}
            _ => dimensions = 0,
        }
        nesting = nesting.max(groups.around.len() + prefixes + dimensions).max(explained.unwrap_or(0));
        if nesting > MAX_NESTING {
            return Err(too_nested());
        }
        if groups.current.set_operators > MAX_DEPTH || groups.current.depth() > MAX_OPERATORS {
            return Err(too_deep());
        }
        previous = token;
    }
    while groups.close().is_some() {}
    Ok(tokens.len() <= SMALL_TOKENS && nesting + groups.current.depth() <= SMALL_DEPTH)
}
