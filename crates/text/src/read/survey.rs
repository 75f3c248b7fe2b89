//! The first pass over a file: where its pieces lie, and what every value says of its column.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::{Encoding, UTF_8};
use nilas_scan::{Context, Error, Identity, Result, Source, redact};

use super::input::Input;
use super::options::{Options, Syntax};
use super::parallel::in_order;
use super::pieces::{Cutter, Extent, Framing, PIECE_BYTES, Piece, line_breaks};
use super::shape::Object;
use super::{csv, encoding, json};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What a column's evidence and name take in the cache, with a few examples.
const COLUMN_BYTES: usize = 768;

/// All that is known of one version of a file. It holds no data but the few values that messages quote.
#[derive(Debug)]
pub(super) struct Survey {
    pub(super) identity: Identity,
    pub(super) encoding: &'static Encoding,
    /// Whether offsets into the text are offsets into the file.
    pub(super) is_direct: bool,
    pub(super) extents: Vec<Extent>,
    /// The rows of each piece.
    pub(super) rows: Vec<usize>,
    pub(super) columns: Object,
    /// `None` for JSON.
    pub(super) sheet: Option<csv::Sheet>,
    pub(super) notices: Vec<String>,
}

impl Survey {
    pub(super) fn of(path: &str, options: &Options, threads: usize, context: &Arc<Context>) -> Result<Arc<Self>> {
        let source = Arc::new(Source::open(path, context)?);
        let load = || {
            let survey = Self::in_any_encoding(&source, options, threads, context)?;
            let pieces = survey.rows.len() * size_of::<(Extent, usize)>();
            let bytes = size_of::<Self>() + pieces + survey.columns.size() * COLUMN_BYTES;
            Ok((survey, bytes))
        };
        let (files, variant) = (vec![source.identity().clone()], format!("{options:?}"));
        context.cache.get_or_load(files, variant.as_bytes(), load).map_err(|error| error.in_file(path))
    }

    fn in_any_encoding(
        source: &Arc<Source>,
        options: &Options,
        threads: usize,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let (mut input, mut start) = (Input::open(source, context)?, Vec::new());
        input.fill(&mut start, encoding::START_BYTES)?;
        let declared = encoding::declared(&start)?;
        // A byte-order mark cannot be mistaken, so it holds even among files whose encoding is given.
        let known = Encoding::for_bom(&start).map(|(marked, _)| marked).or(options.encoding).or(declared);
        let pass = |encoding| Pass {
            source,
            path: redact(source.path()).into(),
            options,
            threads,
            encoding,
            misencoded: AtomicBool::new(false),
        };
        let first = pass(known.unwrap_or(UTF_8));
        let error = match first.run(input, start) {
            Err(error) if known.is_none() && first.misencoded.load(Relaxed) => error,
            outcome => return outcome,
        };
        let Some(guess) = encoding::guess(Input::open(source, context)?)? else {
            return Err(error.at("it mixes UTF-8 with another encoding"));
        };
        let mut survey = pass(guess).run(Input::open(source, context)?, Vec::new())?;
        let (name, call) = (guess.name(), options.call("encoding => '…'"));
        survey.notices.push(format!("it is not UTF-8, and is read as {name}; if letters look wrong, use {call}"));
        Ok(survey)
    }
}

/// One attempt to survey a file, in one encoding.
pub(super) struct Pass<'a> {
    source: &'a Source,
    /// As messages show it.
    pub(super) path: Arc<str>,
    pub(super) options: &'a Options,
    threads: usize,
    encoding: &'static Encoding,
    misencoded: AtomicBool,
}

impl Pass<'_> {
    fn run(&self, input: Input, unread: Vec<u8>) -> Result<Survey> {
        let input = input.decoded(self.encoding, unread);
        let mut survey = Survey {
            identity: self.source.identity().clone(),
            encoding: self.encoding,
            is_direct: input.is_direct(),
            extents: Vec::new(),
            rows: Vec::new(),
            columns: Object::default(),
            sheet: None,
            notices: Vec::new(),
        };
        let mut cutter = Cutter::new(input);
        if cutter.peek(BYTE_ORDER_MARK.len())? == BYTE_ORDER_MARK {
            cutter.take(BYTE_ORDER_MARK.len());
        }
        match self.options.syntax {
            Syntax::Csv => csv::survey(self, cutter, &mut survey)?,
            Syntax::Json => json::survey(self, cutter, &mut survey)?,
        }
        Ok(survey)
    }

    /// The text of `bytes`, which start on `line`.
    pub(super) fn text<'t>(&self, bytes: &'t [u8], line: u64) -> Result<&'t str> {
        simdutf8::compat::from_utf8(bytes).map_err(|fault| {
            self.misencoded.store(true, Relaxed);
            let line = line + line_breaks(&bytes[..fault.valid_up_to()]);
            let (name, call) = (self.encoding.name(), self.options.call("encoding => '…'"));
            Error::damaged(format!("line {line} is not valid {name}; name the file's encoding with {call}"))
        })
    }

    /// Records each piece in `survey`, and gives `merge` what `study` finds in it, in the file's order.
    ///
    /// `study` returns the part of the text that holds rows, and their number.
    pub(super) fn pieces<T: Send>(
        &self,
        mut cutter: Cutter,
        framing: &mut dyn Framing,
        survey: &mut Survey,
        study: impl Fn(&str, &Piece) -> Result<(usize, usize, T)> + Sync,
        mut merge: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let threads = if cutter.peek(PIECE_BYTES)?.len() < PIECE_BYTES { 1 } else { self.threads };
        let work = |piece: Piece| {
            let (len, rows, found) = study(self.text(&piece.bytes, piece.line)?, &piece)?;
            Ok((Extent { range: piece.offset..piece.offset + len as u64, line: piece.line }, rows, found))
        };
        in_order(threads, std::iter::from_fn(|| cutter.next(framing).transpose()), work, |(extent, rows, found)| {
            if rows != 0 {
                survey.extents.push(extent);
                survey.rows.push(rows);
            }
            merge(found)
        })
    }
}
