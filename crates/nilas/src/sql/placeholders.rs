//! Numbers a statement's placeholders, so that the parser sees only the form `$1`.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result};

/// As many as PostgreSQL's protocol allows.
const MAX_PARAMETERS: usize = 65_535;

/// Turns each `?` into the next `$n`, and returns how many values the statement takes.
pub(super) fn number(tokens: &mut [TokenWithSpan]) -> Result<usize> {
    let (mut marks, mut highest) = (0, 0);
    for token in tokens {
        let Token::Placeholder(text) = &mut token.token else { continue };
        if text == "?" {
            marks += 1;
            *text = format!("${marks}");
            continue;
        }
        let digits =
            text.strip_prefix('$').filter(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()));
        match digits.map(|digits| digits.parse().unwrap_or(usize::MAX)) {
            Some(0) => return Err(Error::invalid("parameters count from $1")),
            Some(number) => highest = highest.max(number),
            None => return Err(Error::unsupported(format_args!("the parameter {text} (write $1 or ?)"))),
        }
    }
    match marks.max(highest) {
        _ if marks > 0 && highest > 0 => Err(Error::invalid("a statement cannot have both ? and $1")),
        count if count > MAX_PARAMETERS => {
            Err(Error::invalid(format_args!("the statement has more than the limit of {MAX_PARAMETERS} parameters")))
        }
        count => Ok(count),
    }
}
