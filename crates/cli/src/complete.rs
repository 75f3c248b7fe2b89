//! What the line editor asks of us: whether an entry is finished, and how a word may go on.

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use crate::run::Runner;

const COMMANDS: &str = ".format .help .quit .tables .timer";
const KEYWORDS: &str = "ALTER ANALYZE AND BETWEEN BY CALL CASE CAST CREATE CROSS DELETE DESC DESCRIBE DISTINCT DROP \
    ELSE END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FROM FULL GROUP HAVING ILIKE INNER INSERT INTERSECT INTERVAL \
    INTO JOIN LEFT LIKE LIMIT MATCHED MERGE NOT NULL OFFSET OPTIMIZE ORDER OVER OVERWRITE PARTITION QUALIFY RIGHT \
    SELECT SET SHOW TABLE THEN TIMESTAMP TRUE UNION UPDATE USING VALUES VIEW WHEN WHERE WINDOW WITH";

pub(crate) struct Assistant<'a> {
    pub(crate) runner: &'a Runner,
}

impl Assistant<'_> {
    /// The tables and columns that start with `word` in any letter case, then the keywords, in the case typed.
    fn words(&self, word: &str) -> Vec<String> {
        let start = word.to_lowercase();
        let fits = |name: &str| name.to_lowercase().starts_with(&start);
        let names =
            self.runner.session.tables().into_iter().flat_map(|table| table.columns.into_iter().chain([table.name]));
        let names = names.chain(self.runner.table_names().unwrap_or_default());
        let mut words: Vec<_> =
            names.filter(|name| fits(name) && !name.contains(char::is_control)).map(spell).collect();
        words.sort();
        words.dedup();
        let keywords = KEYWORDS.split(' ').filter(|keyword| !word.is_empty() && fits(keyword));
        words.extend(keywords.map(|keyword| if word == start { keyword.to_lowercase() } else { keyword.to_owned() }));
        words
    }
}

fn in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// A name as it must be written in SQL.
fn spell(name: String) -> String {
    let plain = name.chars().all(in_word) && !name.starts_with(char::is_numeric);
    if plain && !KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(&name)) {
        return name;
    }
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        if before.matches('\'').count() % 2 == 1 {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let (start, words) = if before.starts_with('.') {
            (0, COMMANDS.split(' ').filter(|command| command.starts_with(before)).map(str::to_owned).collect())
        } else {
            let start = before.trim_end_matches(in_word).len();
            (start, self.words(&before[start..]))
        };
        Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
    }
}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let entry = context.input().trim_start();
        let finished = entry.starts_with('.') || nilas::is_complete(entry);
        Ok(if finished { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Highlighter for Assistant<'_> {}

impl Helper for Assistant<'_> {}
