//! The options of `read_csv` and `read_json`. Each one settles something that is otherwise detected.

use encoding_rs::Encoding;
use nilas_scan::{Error, Result};

use super::values::{DateOrder, Mark};

/// Lines are left out of the last piece only, which is never too short for this many ordinary ones.
const MAX_SKIP_LAST: u64 = 100;

const CSV_OPTIONS: [&str; 11] = [
    "all_text",
    "date_order",
    "decimal_separator",
    "delimiter",
    "encoding",
    "header",
    "null_text",
    "pad_rows",
    "quote",
    "skip",
    "skip_last",
];
const JSON_OPTIONS: [&str; 3] = ["all_text", "date_order", "encoding"];

/// The value of an option.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A string.
    Text(String),
    /// A list of strings.
    Texts(Vec<String>),
    /// True or false.
    Flag(bool),
    /// A whole number.
    Count(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Syntax {
    Csv,
    Json,
}

impl Syntax {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::Json => "JSON",
        }
    }

    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Csv => &["csv", "csv.gz", "csv.zst", "tsv", "tsv.gz", "tsv.zst"],
            Self::Json => {
                &["json", "json.gz", "json.zst", "jsonl", "jsonl.gz", "jsonl.zst", "ndjson", "ndjson.gz", "ndjson.zst"]
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub(super) syntax: Syntax,
    pub(super) all_text: bool,
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal_separator: Option<Mark>,
    pub(super) delimiter: Option<u8>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) header: Option<bool>,
    pub(super) null_text: Option<Vec<String>>,
    pub(super) pad_rows: bool,
    pub(super) quote: Option<u8>,
    pub(super) skip: Option<u64>,
    pub(super) skip_last: Option<u64>,
}

impl Options {
    pub(super) fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            all_text: false,
            date_order: None,
            decimal_separator: None,
            delimiter: None,
            encoding: None,
            header: None,
            null_text: None,
            pad_rows: false,
            quote: Some(b'"'),
            skip: None,
            skip_last: None,
        }
    }

    fn function(&self) -> &'static str {
        match self.syntax {
            Syntax::Csv => "read_csv",
            Syntax::Json => "read_json",
        }
    }

    /// The call that sets an option, for a message.
    pub(super) fn call(&self, option: &str) -> String {
        format!("{}(path, {option})", self.function())
    }

    pub(super) fn set(&mut self, name: &str, value: Argument) -> Result<()> {
        use Argument::{Count, Flag, Text, Texts};
        let known: &[&str] = if self.syntax == Syntax::Csv { &CSV_OPTIONS } else { &JSON_OPTIONS };
        if !known.contains(&name) {
            let (function, known) = (self.function(), known.join(", "));
            return Err(Error::invalid(format!("{function} has no option '{name}'; there are {known}")));
        }
        let wrong = || Error::invalid(format!("the option {name} takes {}", expected(name)));
        match (name, value) {
            ("all_text", Flag(on)) => self.all_text = on,
            ("date_order", Text(order)) => self.date_order = Some(DateOrder::named(&order).ok_or_else(wrong)?),
            ("decimal_separator", Text(mark)) if mark == "." => self.decimal_separator = Some(Mark::Point),
            ("decimal_separator", Text(mark)) if mark == "," => self.decimal_separator = Some(Mark::Comma),
            ("delimiter", Text(text)) => self.delimiter = Some(character(&text).ok_or_else(wrong)?),
            ("encoding", Text(label)) => {
                self.encoding = Some(Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(wrong)?);
            }
            ("header", Flag(on)) => self.header = Some(on),
            ("null_text", Text(text)) => self.null_text = Some(vec![text]),
            ("null_text", Texts(texts)) => self.null_text = Some(texts),
            ("pad_rows", Flag(on)) => self.pad_rows = on,
            ("quote", Text(text)) if text.is_empty() => self.quote = None,
            ("quote", Text(text)) => {
                self.quote = Some(character(&text).filter(u8::is_ascii_punctuation).ok_or_else(wrong)?);
            }
            ("skip", Count(lines)) => self.skip = Some(lines),
            ("skip_last", Count(lines)) if lines <= MAX_SKIP_LAST => self.skip_last = Some(lines),
            _ => return Err(wrong()),
        }
        Ok(())
    }
}

fn expected(option: &str) -> String {
    match option {
        "date_order" => "'dmy', 'mdy' or 'ymd'".into(),
        "decimal_separator" => "'.' or ','".into(),
        "delimiter" => r"one ASCII character, or '\t' for a tab".into(),
        "encoding" => "the name of an encoding, such as 'utf-8', 'utf-16le' or 'windows-1252'".into(),
        "null_text" => "a string, or a list of strings".into(),
        "quote" => "one punctuation mark, or '' for none".into(),
        "skip" => "a number of lines".into(),
        "skip_last" => format!("a number of lines up to {MAX_SKIP_LAST}"),
        _ => "true or false".into(),
    }
}

fn character(text: &str) -> Option<u8> {
    match text.as_bytes() {
        br"\t" => Some(b'\t'),
        [byte] if !matches!(byte, b'\r' | b'\n') => Some(*byte),
        _ => None,
    }
}
