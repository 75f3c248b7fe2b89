//! Flattens a YAML document into its settings.
//!
//! It works on the parser's events, so that a scalar stays the text that was written: `0123` and `1e5` may be
//! passwords. Errors give a line, never its content.

use std::collections::BTreeSet;

use yaml_rust2::parser::{Event, Parser};

use crate::{Error, Result};

/// The deepest setting that means anything, `catalog.NAME.auth.oauth2.scope`, has five levels.
const MAX_DEPTH: usize = 16;

/// The keys that lead to a value, in lower case, and the value.
pub(super) type Setting = (Vec<String>, String);

/// Every scalar that keys alone lead to. Lists are passed over: no property that nilas reads is one.
pub(super) fn settings(text: &str) -> Result<Vec<Setting>> {
    let mut reader = Reader { parser: Parser::new_from_str(text), line: 1, settings: Vec::new() };
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(reader.settings),
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            Event::Scalar(text, ..) if text.is_empty() => {}
            Event::MappingStart(..) => reader.mapping(&mut Vec::new())?,
            _ => return Err(reader.error("expected 'key: value'")),
        }
    }
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    line: usize,
    settings: Vec<Setting>,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event> {
        let (event, marker) = self
            .parser
            .next_token()
            .map_err(|error| Error::invalid(format!("line {}: {}", error.marker().line(), error.info())))?;
        self.line = marker.line();
        Ok(event)
    }

    fn error(&self, message: &str) -> Error {
        Error::invalid(format!("line {}: {message}", self.line))
    }

    fn mapping(&mut self, path: &mut Vec<String>) -> Result<()> {
        if path.len() >= MAX_DEPTH {
            return Err(self.error(&format!("sections are nested more than {MAX_DEPTH} deep")));
        }
        let mut keys = BTreeSet::new();
        loop {
            match self.next()? {
                Event::MappingEnd => return Ok(()),
                Event::Scalar(key, ..) if keys.insert(key.clone()) => path.push(key.to_lowercase()),
                Event::Scalar(..) => return Err(self.error("this key is given twice")),
                _ => return Err(self.error("a key must be plain text")),
            }
            match self.next()? {
                Event::Scalar(value, ..) => self.settings.push((path.clone(), value)),
                Event::MappingStart(..) => self.mapping(path)?,
                Event::SequenceStart(..) => self.skip_list()?,
                _ => return Err(self.error("aliases are not allowed")),
            }
            path.pop();
        }
    }

    fn skip_list(&mut self) -> Result<()> {
        let mut open = 1_usize;
        while open > 0 {
            match self.next()? {
                Event::SequenceStart(..) => open += 1,
                Event::SequenceEnd => open -= 1,
                Event::StreamEnd => return Err(self.error("a list does not end")),
                _ => {}
            }
        }
        Ok(())
    }
}
