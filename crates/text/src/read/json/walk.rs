//! Takes JSON values apart, one level at a time. A value stays the text it was written as, so no digit is lost.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result};

/// A member's key and value.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// Finds the members of the object that `text` starts with, and returns its length.
pub(super) fn members<'a>(text: &'a str, found: &mut Vec<Member<'a>>) -> Result<usize> {
    found.clear();
    serde_json::Deserializer::from_str(text).deserialize_map(Members(found))?;
    let after = found.last().map_or(0, |(_, value)| offset_in(text, value) + value.len());
    Ok(after + text[after..].find('}').map_or(0, |brace| brace + 1))
}

/// Appends the elements of an array.
pub(super) fn elements<'a>(text: &'a str, found: &mut Vec<&'a str>) -> Result<()> {
    serde_json::Deserializer::from_str(text).deserialize_seq(Elements(found))
}

/// A string without its quotes and escapes, or any other value as it is.
pub(super) fn content(value: &str) -> Result<Cow<'_, str>> {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) if inside.contains('\\') => serde_json::from_str::<String>(value).map(Cow::from),
        inside => Ok(inside.unwrap_or(value).into()),
    }
}

/// Where `part`, a slice of `text`, starts.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The parser's words, without its own count of lines.
pub(super) fn reason(error: &Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(reason, _)| reason).to_owned()
}

struct Members<'f, 'a>(&'f mut Vec<Member<'a>>);

impl<'a> Visitor<'a> for Members<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<(), A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(())
    }
}

struct Elements<'f, 'a>(&'f mut Vec<&'a str>);

impl<'a> Visitor<'a> for Elements<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> std::result::Result<(), A::Error> {
        while let Some(value) = array.next_element::<&RawValue>()? {
            self.0.push(value.get());
        }
        Ok(())
    }
}

/// Borrows unless the key has escapes.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
