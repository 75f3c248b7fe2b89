//! What a `COPY` writes: the format that a file's name and the options ask for.
//!
//! An option that is unknown, repeated, or of no use to the format is refused, never ignored.

use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use nilas_parquet::Codec;
use nilas_text::write::{Compression, Csv, Layout};

const OPTIONS: [&str; 5] = ["FORMAT", "COMPRESSION", "HEADER", "DELIMITER", "SPREADSHEET"];
const FORMATS: &str = "parquet, vortex, csv, tsv, json or jsonl";

/// A file to write, and how.
#[derive(Clone, Debug)]
pub struct CopyTarget {
    pub(super) path: String,
    pub(super) format: Format,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Parquet(Codec),
    Vortex,
    Text(Layout, Compression),
}

impl CopyTarget {
    /// The target at `path`, with options given as names and values. An option without a value has an empty one.
    pub fn new(path: &str, options: &[(&str, &str)]) -> Result<Self> {
        if path.is_empty() || path.ends_with('/') {
            return plan_err!("COPY writes one file, and the path is not a file's name");
        }
        let mut options = Options::new(options)?;
        let (named, suffix) = by_name(path);
        let format = match options.take("FORMAT").map(str::to_ascii_lowercase) {
            // Each of these two also names a family, and then the file's name chooses within it.
            Some(given) if matches!((&*given, &*named), ("csv", "tsv") | ("json", "jsonl" | "ndjson")) => named,
            Some(given) if Format::named(&given).is_none() => {
                return plan_err!("no format named '{given}'; FORMAT is {FORMATS}");
            }
            Some(given) => given,
            None => named,
        };
        let Some(defaults) = Format::named(&format) else {
            return plan_err!("cannot tell a format from the file's name; end it in {FORMATS}, or give FORMAT");
        };
        let chosen = defaults.with(&mut options, suffix)?;
        match options.0.first() {
            Some((name, _)) => plan_err!("the option {name} does not apply to the format {format}"),
            None => Ok(Self { path: path.to_owned(), format: chosen }),
        }
    }
}

/// The extension of the file's name, and the compression that a further one stands for.
fn by_name(path: &str) -> (String, Option<Compression>) {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let (stem, suffix) = match name.rsplit_once('.') {
        Some((stem, "gz" | "gzip")) => (stem, Some(Compression::Gzip)),
        Some((stem, "zst" | "zstd")) => (stem, Some(Compression::Zstd)),
        _ => (name.as_str(), None),
    };
    (stem.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned(), suffix)
}

impl Format {
    fn named(name: &str) -> Option<Self> {
        let text = |layout| Self::Text(layout, Compression::None);
        Some(match name {
            "parquet" | "parq" | "pq" => Self::Parquet(Codec::default()),
            "vortex" => Self::Vortex,
            "csv" => text(Layout::Csv(Csv::default())),
            "tsv" => text(Layout::Csv(Csv::TABS)),
            "json" => text(Layout::Json),
            "jsonl" | "ndjson" => text(Layout::JsonLines),
            _ => return None,
        })
    }

    /// Takes the options that apply to this format.
    fn with(self, options: &mut Options, suffix: Option<Compression>) -> Result<Self> {
        match self {
            Self::Parquet(_) | Self::Vortex if suffix.is_some() => {
                plan_err!("Parquet and Vortex files are compressed inside, so their names cannot end in .gz or .zst")
            }
            Self::Vortex => Ok(self),
            Self::Parquet(default) => {
                let codecs =
                    [("zstd", Codec::Zstd), ("snappy", Codec::Snappy), ("gzip", Codec::Gzip), ("none", Codec::None)];
                Ok(Self::Parquet(options.choice("COMPRESSION", &codecs)?.unwrap_or(default)))
            }
            Self::Text(layout, default) => {
                let kinds = [("gzip", Compression::Gzip), ("zstd", Compression::Zstd), ("none", Compression::None)];
                let given = options.choice("COMPRESSION", &kinds)?;
                if given.zip(suffix).is_some_and(|(given, suffix)| given != suffix) {
                    return plan_err!("the option COMPRESSION contradicts the end of the file's name");
                }
                let layout = if let Layout::Csv(csv) = layout { Layout::Csv(options.csv(csv)?) } else { layout };
                Ok(Self::Text(layout, given.or(suffix).unwrap_or(default)))
            }
        }
    }
}

/// The options that have not been used yet.
struct Options<'a>(Vec<(&'static str, &'a str)>);

impl<'a> Options<'a> {
    fn new(given: &[(&str, &'a str)]) -> Result<Self> {
        let mut options = Vec::new();
        for (name, value) in given {
            let Some(name) = OPTIONS.into_iter().find(|known| known.eq_ignore_ascii_case(name)) else {
                return plan_err!("no option named '{name}'; the options are: {}", OPTIONS.join(", "));
            };
            if options.iter().any(|(earlier, _)| *earlier == name) {
                return plan_err!("the option {name} is given twice");
            }
            options.push((name, *value));
        }
        Ok(Self(options))
    }

    fn take(&mut self, name: &str) -> Option<&'a str> {
        let index = self.0.iter().position(|(given, _)| *given == name)?;
        Some(self.0.remove(index).1)
    }

    fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)) {
            Some((_, chosen)) => Ok(Some(*chosen)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).filter(|word| !word.is_empty()).collect();
                plan_err!("the option {name} cannot be '{value}' here; it is one of: {}", words.join(", "))
            }
        }
    }

    fn csv(&mut self, mut csv: Csv) -> Result<Csv> {
        const SWITCH: [(&str, bool); 3] = [("", true), ("true", true), ("false", false)];
        csv.header = self.choice("HEADER", &SWITCH)?.unwrap_or(csv.header);
        csv.spreadsheet = self.choice("SPREADSHEET", &SWITCH)?.unwrap_or(csv.spreadsheet);
        let Some(value) = self.take("DELIMITER") else { return Ok(csv) };
        let delimiter = if value == r"\t" { Some('\t') } else { value.parse().ok() };
        delimiter.and_then(|delimiter| csv.with_delimiter(delimiter)).ok_or_else(|| {
            plan_datafusion_err!(
                "the option DELIMITER cannot be '{value}'; it is one ASCII character other than a letter, a digit, \
                 a sign, a point, a quote or a line break"
            )
        })
    }
}
