//! CSV and JSON behind the scan's interface: a format is first fitted to all the files of one table.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use nilas_scan::{Context, Error, FileFormat, FileReader, Result, TableFormat, redact};

use super::options::{Argument, Options, Syntax};
use super::parallel::in_order;
use super::reader::TextFile;
use super::shape::Object;
use super::survey::Survey;
use super::values::{Judge, Kind};
use super::{MAX_COLUMNS, too_many_columns};

/// A table of many files, or of many columns, would otherwise bury the result under its notices.
const MAX_NOTICES: usize = 10;

/// The CSV or the JSON file format, with its options.
#[derive(Clone, Debug)]
pub struct TextFormat {
    options: Options,
    threads: Option<NonZeroUsize>,
}

impl TextFormat {
    /// Text that is separated by commas, tabs or the like.
    pub fn csv() -> Self {
        Self { options: Options::new(Syntax::Csv), threads: None }
    }

    /// JSON objects, in an array or one after another.
    pub fn json() -> Self {
        Self { options: Options::new(Syntax::Json), threads: None }
    }

    /// Sets an option of `read_csv` or `read_json`.
    pub fn set(&mut self, name: &str, value: Argument) -> Result<()> {
        self.options.set(name, value)
    }

    /// Bounds the threads that survey a table's files. `None` is one for each core.
    pub fn with_threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Whether `path` ends as the name of a CSV or JSON file does.
    pub fn is_named_by(path: &str) -> bool {
        let path = path.to_ascii_lowercase();
        let mut extensions = [Syntax::Csv, Syntax::Json].into_iter().flat_map(Syntax::extensions);
        extensions.any(|extension| path.strip_suffix(extension).is_some_and(|stem| stem.ends_with('.')))
    }

    fn fit(&self, paths: &[String], context: &Arc<Context>) -> Result<(Fitted, Vec<String>)> {
        let cores = self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let at_once = cores.min(paths.len()).max(1);
        let (mut columns, mut spellings) = (Object::default(), HashMap::new());
        let (mut files, mut notices) = (HashMap::new(), Vec::new());
        let survey =
            |file: usize| Ok((file, Survey::of(&paths[file], &self.options, cores.div_ceil(at_once), context)?));
        let take = |(file, survey): (usize, Arc<Survey>)| {
            let path = &paths[file];
            let shown = redact(path);
            notices.extend(survey.notices.iter().map(|notice| format!("'{shown}': {notice}")));
            let before = columns.fields.len();
            let mut own = Vec::new();
            for (place, (name, shape)) in survey.columns.fields.iter().enumerate() {
                let name: &str = match self.options.syntax {
                    Syntax::Csv => spellings.entry(name.to_lowercase()).or_insert_with(|| name.clone()),
                    Syntax::Json => name,
                };
                let column = columns.merge_field(name, place, shape);
                own.resize(own.len().max(column + 1), None);
                own[column] = Some(place);
            }
            let differs = survey.columns.fields.len() != before || columns.fields.len() != before;
            if self.options.syntax == Syntax::Csv && before != 0 && !own.is_empty() && differs {
                notices.push(format!("'{shown}': its columns differ from earlier files'; what a file lacks is NULL"));
            }
            files.insert(path.clone(), Arc::new(Member { survey, own }));
            if columns.size() > MAX_COLUMNS { Err(too_many_columns().in_file(path)) } else { Ok(()) }
        };
        in_order(at_once, (0..paths.len()).map(Ok), survey, take)?;
        if columns.fields.is_empty() {
            return Err(Error::invalid("it is empty, so it has no columns").in_file(&paths[0]));
        }
        let mut judge = Judge::new(&self.options);
        columns.visit(&mut |evidence| judge.hear(evidence));
        let kinds = columns.settle("", &mut judge);
        notices.extend(judge.notices);
        if notices.len() > MAX_NOTICES {
            let more = notices.split_off(MAX_NOTICES).len();
            notices.push(format!("'{}': the table has {more} more notices", redact(&paths[0])));
        }
        let schema = Arc::new(Schema::new(Kind::fields(&kinds)));
        let kinds = kinds.into_iter().map(|(_, kind)| kind).collect();
        Ok((Fitted { columns: Arc::new(Columns { options: self.options.clone(), schema, kinds }), files }, notices))
    }
}

impl FileFormat for TextFormat {
    fn name(&self) -> &str {
        self.options.syntax.name()
    }

    fn extensions(&self) -> &[&str] {
        self.options.syntax.extensions()
    }

    fn for_table(&self, paths: &[String], context: &Arc<Context>) -> Result<Option<TableFormat>> {
        let (fitted, notices) = self.fit(paths, context)?;
        Ok(Some((Arc::new(fitted), notices)))
    }

    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        self.fit(&[path.to_owned()], context)?.0.open(path, context)
    }
}

/// A table's columns. Every file of the table presents them all.
#[derive(Debug)]
pub(super) struct Columns {
    pub(super) options: Options,
    pub(super) schema: SchemaRef,
    pub(super) kinds: Vec<Kind>,
}

/// One file of a table.
#[derive(Debug)]
pub(super) struct Member {
    pub(super) survey: Arc<Survey>,
    /// For each of the table's columns, its place among the survey's. It may end early.
    pub(super) own: Vec<Option<usize>>,
}

/// The format of one table's files.
#[derive(Debug)]
struct Fitted {
    columns: Arc<Columns>,
    files: HashMap<String, Arc<Member>>,
}

impl FileFormat for Fitted {
    fn name(&self) -> &str {
        self.columns.options.syntax.name()
    }

    fn extensions(&self) -> &[&str] {
        self.columns.options.syntax.extensions()
    }

    fn open(&self, path: &str, context: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        let member = self.files.get(path).ok_or_else(|| Error::internal("it is not in its table").in_file(path))?;
        Ok(Arc::new(TextFile::open(path, member.clone(), self.columns.clone(), context)?))
    }
}
