//! Which format a table of plain files takes, and which files belong to it.

use std::fs;
use std::sync::Arc;

use nilas_scan::{Context, Error, FileFormat, FileReader, FileTable, Result, TableFormat};
use tempfile::TempDir;

/// A format that tells, by its error, which files it was chosen for.
#[derive(Debug)]
struct Kind(&'static str, &'static [&'static str], &'static str);

impl FileFormat for Kind {
    fn open(&self, _: &str, _: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        Err(Error::internal("binding ends before this"))
    }

    fn name(&self) -> &str {
        self.0
    }

    fn extensions(&self) -> &[&str] {
        self.1
    }

    fn magic(&self) -> &[u8] {
        self.2.as_bytes()
    }

    fn for_table(&self, paths: &[String], _: &Arc<Context>) -> Result<Option<TableFormat>> {
        Err(Error::invalid(format!("{}: {}", self.0, paths.join(" "))))
    }
}

const KINDS: [Kind; 4] = [
    Kind("Parquet", &["parquet"], "PAR1"),
    Kind("Vortex", &["vortex"], "VTXF"),
    Kind("CSV", &["csv", "csv.gz"], ""),
    Kind("JSON", &["json"], ""),
];

/// What becomes of `path` among `files`, each given as its name or as `name=content`.
fn outcome(files: &str, path: &str, only: Option<&str>) -> String {
    let folder = TempDir::new().unwrap();
    let root = format!("{}/", folder.path().display());
    for file in files.split(' ') {
        let (name, content) = file.split_once('=').unwrap_or((file, "some text"));
        fs::write(format!("{root}{name}"), content).unwrap();
    }
    let kinds = KINDS.into_iter().filter(|kind| only.is_none_or(|only| only == kind.0));
    let formats: Vec<_> = kinds.map(|kind| Arc::new(kind) as Arc<dyn FileFormat>).collect();
    FileTable::open(&format!("{root}{path}"), &formats, &Arc::default()).unwrap_err().to_string().replace(&root, "")
}

#[test]
fn the_extension_or_else_the_first_bytes_choose() {
    let cases = [
        ("a.CSV b.csv.gz README c.txt d.csv.tmp", "", "CSV: a.CSV b.csv.gz"),
        ("a.parquet b.csv c.json d.vortex e.dat=PAR1", "", "Parquet: a.parquet e.dat"),
        ("000000_0=PAR1 schema.json", "", "Parquet: 000000_0"),
        ("a.vortex b.csv", "", "Vortex: a.vortex"),
        ("a.dat=VTXF b.csv", "a.dat", "Vortex: a.dat"),
        ("a.parquet b.csv", "*.csv", "CSV: b.csv"),
        ("a.csv b.txt", "*", "CSV: a.csv b.txt"),
    ];
    for (files, path, expected) in cases {
        assert_eq!(outcome(files, path, None), expected);
    }
}

#[test]
fn one_format_takes_whatever_is_named() {
    assert_eq!(outcome("a.txt b.parquet", "*", Some("CSV")), "CSV: a.txt b.parquet");
    assert_eq!(outcome("a.csv b.parquet", "", Some("CSV")), "CSV: a.csv");
    assert_eq!(outcome("part-0 part-1", "", Some("CSV")), "CSV: part-0 part-1");
}

#[test]
fn what_cannot_be_chosen_is_said() {
    let cases = [
        ("a.csv b.json", "", "it covers CSV and JSON files, but a table has one format"),
        ("a.parquet b.csv", "*", "it covers Parquet and CSV files"),
        ("a.txt", "a.txt", "cannot tell the format of 'a.txt'"),
        ("part-0", "", "cannot tell the format of 'part-0'"),
        ("a.txt", "", "the folder holds no Parquet, Vortex, CSV or JSON files"),
        ("v1.metadata.json", "*.json", "'v1.metadata.json', which is named as an Iceberg table's metadata is"),
        ("v1.metadata.json a.json", "", "'v1.metadata.json', which is named as an Iceberg table's metadata is"),
    ];
    for (files, path, words) in cases {
        let error = outcome(files, path, None);
        assert!(error.contains(words), "{files}: {error}");
    }
}
