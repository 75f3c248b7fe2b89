//! The table properties that steer a write, under the names that Iceberg's Java library gives them.

use std::ops::RangeInclusive;

use nilas_parquet::{Codec, WriteOptions};

use crate::metadata::Document;
use crate::{Command, Error, Result};

/// On columns it compresses about as well as the default of 3, and faster.
const ZSTD_LEVEL: i32 = 1;

const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
pub(crate) const METRICS_OF_COLUMN: &str = "write.metadata.metrics.column.";

/// Reads a table's properties. Each is judged when it is needed, so that a bad one can still be mended.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a>(pub(crate) &'a Document);

/// How much a manifest says of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MetricsMode {
    None,
    Counts,
    /// Counts, and bounds of at most so many characters or bytes.
    Bounds(usize),
}

/// When manifests are merged.
pub(crate) struct Merging {
    pub(crate) min_count: usize,
    pub(crate) target_bytes: u64,
}

/// How often a commit is tried again, and the waits between, in milliseconds.
pub(crate) struct Retries {
    pub(crate) count: u32,
    pub(crate) min_wait: u64,
    pub(crate) max_wait: u64,
    pub(crate) total: u64,
}

impl Default for Retries {
    /// Many short waits: an attempt takes milliseconds, and a writer among dozens must still get its turn.
    fn default() -> Self {
        Self { count: 100, min_wait: 10, max_wait: 1_000, total: 1_800_000 }
    }
}

impl Settings<'_> {
    /// Refuses a value that would make a later write fail.
    pub(crate) fn check(self) -> Result<()> {
        self.refuse_encryption()?;
        self.parquet(false).and(self.parquet(true))?;
        self.target_file_bytes().and(self.merging()).and(self.retries()).and(self.metrics("", 0))?;
        self.gc_enabled().and(self.history()).and(self.old_metadata())?;
        for command in [Command::Delete, Command::Update, Command::Merge] {
            self.copies_on_write(command).and(self.is_serializable(command))?;
        }
        let mut columns = self.0.properties().filter_map(|(name, _)| name.strip_prefix(METRICS_OF_COLUMN));
        columns.try_for_each(|column| self.metrics(column, 0).map(drop))
    }

    pub(crate) fn refuse_encryption(self) -> Result<()> {
        match self.0.property("encryption.key-id") {
            Some(_) => Err(Error::unsupported("the table has an encryption.key-id, and encryption is not supported")),
            None => Ok(()),
        }
    }

    pub(crate) fn data_folder(self) -> String {
        self.folder(&["write.data.path", "write.object-storage.path", "write.folder-storage.path"], "data")
    }

    pub(crate) fn metadata_folder(self) -> String {
        self.folder(&["write.metadata.path"], "metadata")
    }

    pub(crate) fn target_file_bytes(self) -> Result<u64> {
        self.size("write.target-file-size-bytes", 512 << 20).map(|bytes| bytes as u64)
    }

    pub(crate) fn parquet(self, deletes: bool) -> Result<WriteOptions> {
        let name = |end: &str| {
            let own = format!("write.delete.parquet.{end}");
            if deletes && self.0.property(&own).is_some() { own } else { format!("write.parquet.{end}") }
        };
        let codecs = [
            ("zstd", Codec::Zstd),
            ("snappy", Codec::Snappy),
            ("gzip", Codec::Gzip),
            ("uncompressed", Codec::None),
            // Valid for other writers. Not every reader has them.
            ("lz4", Codec::Snappy),
            ("lz4_raw", Codec::Snappy),
            ("brotli", Codec::Zstd),
        ];
        let codec = self.choice(&name("compression-codec"), &codecs)?;
        let level = |levels| Ok::<_, Error>(self.number(&name("compression-level"), levels)?.map(|level| level as i32));
        let level = match codec {
            Codec::Zstd => level(0..=22)?.filter(|&level| level != 0).or(Some(ZSTD_LEVEL)),
            Codec::Gzip => level(0..=9)?,
            _ => None,
        };
        let usual = WriteOptions::default();
        Ok(WriteOptions {
            codec,
            level,
            row_group_bytes: self.size(&name("row-group-size-bytes"), usual.row_group_bytes)?,
            page_bytes: self.size(&name("page-size-bytes"), usual.page_bytes)?,
            page_rows: self.size(&name("page-row-limit"), usual.page_rows)?,
            dictionary_bytes: self.size(&name("dict-size-bytes"), usual.dictionary_bytes)?,
            ..usual
        })
    }

    /// The mode of the field with this dotted name, which is the `place`th to have metrics.
    pub(crate) fn metrics(self, column: &str, place: usize) -> Result<MetricsMode> {
        let names = [format!("{METRICS_OF_COLUMN}{column}"), "write.metadata.metrics.default".to_owned()];
        let Some((name, text)) = names.iter().find_map(|name| Some((name, self.0.property(name)?))) else {
            let inferred = self.number("write.metadata.metrics.max-inferred-column-defaults", 0..=i64::MAX)?;
            return Ok(if (place as i64) < inferred.unwrap_or(100) {
                MetricsMode::Bounds(16)
            } else {
                MetricsMode::None
            });
        };
        let mode = text.trim().to_ascii_lowercase();
        let length = mode.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        match (mode.as_str(), length) {
            ("none", _) => Ok(MetricsMode::None),
            ("counts", _) => Ok(MetricsMode::Counts),
            ("full", _) => Ok(MetricsMode::Bounds(usize::MAX)),
            (_, Some(length @ 1..)) => Ok(MetricsMode::Bounds(length)),
            _ => Err(wrong(name, text, "none, counts, truncate(N) or full")),
        }
    }

    pub(crate) fn copies_on_write(self, command: Command) -> Result<bool> {
        let modes = [("merge-on-read", false), ("copy-on-write", true)];
        Ok(self.choice(&format!("write.{}.mode", command.name()), &modes)? || self.0.version() == 1)
    }

    pub(crate) fn is_serializable(self, command: Command) -> Result<bool> {
        self.choice(
            &format!("write.{}.isolation-level", command.name()),
            &[("serializable", true), ("snapshot", false)],
        )
    }

    pub(crate) fn merging(self) -> Result<Merging> {
        let min_count = self.number("commit.manifest.min-count-to-merge", 0..=i64::MAX)?.unwrap_or(100) as usize;
        Ok(Merging {
            min_count: if self.flag("commit.manifest-merge.enabled", true)? { min_count } else { usize::MAX },
            target_bytes: self.size("commit.manifest.target-size-bytes", 8 << 20)? as u64,
        })
    }

    pub(crate) fn retries(self) -> Result<Retries> {
        let number = |end: &str, usual: u64| {
            let given = self.number(&format!("commit.retry.{end}"), 0..=i32::MAX.into())?;
            Ok::<_, Error>(given.map_or(usual, |number| number as u64))
        };
        let usual = Retries::default();
        Ok(Retries {
            count: number("num-retries", usual.count.into())? as u32,
            min_wait: number("min-wait-ms", usual.min_wait)?,
            max_wait: number("max-wait-ms", usual.max_wait)?,
            total: number("total-timeout-ms", usual.total)?,
        })
    }

    pub(crate) fn gc_enabled(self) -> Result<bool> {
        self.flag("gc.enabled", true)
    }

    /// The greatest age of a snapshot, the fewest snapshots of a branch, and the greatest age of a ref.
    pub(crate) fn history(self) -> Result<[i64; 3]> {
        Ok([
            self.number("history.expire.max-snapshot-age-ms", 0..=i64::MAX)?.unwrap_or(5 * 86_400_000),
            self.number("history.expire.min-snapshots-to-keep", POSITIVE)?.unwrap_or(1),
            self.number("history.expire.max-ref-age-ms", 0..=i64::MAX)?.unwrap_or(i64::MAX),
        ])
    }

    /// How many earlier metadata files are logged, and whether the others are removed.
    pub(crate) fn old_metadata(self) -> Result<(usize, bool)> {
        let logged = self.number("write.metadata.previous-versions-max", 0..=i64::MAX)?.unwrap_or(100).max(1);
        Ok((logged as usize, self.flag("write.metadata.delete-after-commit.enabled", false)?))
    }

    /// It ends in a slash.
    fn folder(self, names: &[&str], usual: &str) -> String {
        match names.iter().find_map(|name| self.0.property(name).filter(|folder| !folder.is_empty())) {
            Some(folder) => format!("{}/", folder.trim_end_matches('/')),
            None => format!("{}/{usual}/", self.0.location().trim_end_matches('/')),
        }
    }

    fn size(self, name: &str, usual: usize) -> Result<usize> {
        Ok(self.number(name, POSITIVE)?.map_or(usual, |size| size as usize))
    }

    fn number(self, name: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        let Some(text) = self.0.property(name) else { return Ok(None) };
        match (text.trim().parse().ok().filter(|number| range.contains(number)), range.into_inner()) {
            (Some(number), _) => Ok(Some(number)),
            (None, (least, i64::MAX)) => Err(wrong(name, text, &format!("a whole number of at least {least}"))),
            (None, (least, most)) => Err(wrong(name, text, &format!("a whole number from {least} to {most}"))),
        }
    }

    fn flag(self, name: &str, usual: bool) -> Result<bool> {
        let mut choices = [("false", false), ("true", true)];
        choices.rotate_left(usual.into());
        self.choice(name, &choices)
    }

    /// The first choice is the default.
    fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.0.property(name).unwrap_or(choices[0].0);
        let found = choices.iter().find(|(known, _)| text.trim().eq_ignore_ascii_case(known));
        let known = || choices.iter().map(|(known, _)| *known).collect::<Vec<_>>().join(", ");
        found.map(|(_, choice)| *choice).ok_or_else(|| wrong(name, text, &format!("one of {}", known())))
    }
}

fn wrong(name: &str, text: &str, wanted: &str) -> Error {
    Error::invalid(format!("the table property '{name}' is '{text:.100}', but must be {wanted}"))
}
