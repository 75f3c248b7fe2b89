//! Binds what reads an Iceberg table's past: `AS OF`, metadata tables such as `"t$files"`, and `table_changes`.
//!
//! Each finds its table as any name in `FROM` does. So it shares that table's one opening for the statement, and
//! can reach nothing that the plain name could not.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr;
use datafusion::logical_expr::planner::ContextProvider;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, TableFactor, TableVersion,
};
use nilas_exec::OpenTable;
use nilas_iceberg::{Subject, Version};

use super::namespaces::is_own;
use super::tables::{Found, scan};
use super::{Binder, Planned, names};
use crate::error::{Error, ErrorKind, Result, Translate};
use crate::settings::UTC;
use crate::sql::{Tokens, travel};

/// What Spark puts before the name of a branch or tag, after its table's.
pub(super) const BRANCH: &str = "branch_";
const TAG: &str = "tag_";

pub(super) const CHANGES: &str = "table_changes";
const CHANGES_USAGE: &str = "table_changes takes a table's name, the version to start after, and the one to end at, \
    as in table_changes('orders', 123, 'main')";

impl Binder<'_> {
    /// As [`find_version`](Self::find_version), or else a branch or tag as Spark names it: `t.branch_x` or `t.tag_x`.
    pub(super) fn find_version_or_ref(&mut self, written: &ObjectName, clause: Option<TableVersion>) -> Result<Found> {
        let has_clause = clause.is_some();
        let missing = match self.find_version(written, clause) {
            Err(missing) => missing,
            found => return found,
        };
        let Some((table, name)) = self.as_ref_of_table(written, &[BRANCH, TAG])? else { return Err(missing) };
        let mut found = self.find_table(&table).map_err(|_| missing)?;
        if has_clause {
            return Err(Error::invalid(format_args!("{written} names a version, and takes no AS OF")));
        }
        let table = history_of(&found)?.at(&Version::Name(name));
        let table = table.translate().map_err(|error| within(error, &found))?;
        found.planned.plan = scan(&found.name, table.provider(&[]), self.context.options())?;
        found.table = Some(table);
        Ok(found)
    }

    /// The table and the branch or tag, if the last part of `written` starts with one of `kinds` and no table has the
    /// whole name. One that has it and fails to load must not pass for another's branch.
    pub(super) fn as_ref_of_table(
        &mut self,
        written: &ObjectName,
        kinds: &[&str],
    ) -> Result<Option<(ObjectName, String)>> {
        let mut parts = names::parts(written)?;
        let Some(last) = parts.pop().filter(|_| !parts.is_empty()) else { return Ok(None) };
        let Some(name) = kinds.iter().find_map(|kind| last.value.strip_prefix(kind)) else { return Ok(None) };
        match self.find_name(&parts, &last) {
            Ok(Some(_)) => Ok(None),
            Err(error) if error.kind() != ErrorKind::Invalid => Err(error),
            _ => Ok(Some((parts.into(), name.to_owned()))),
        }
    }

    /// What a name in `FROM` means: a table or one of its metadata tables, at a version if one is given.
    fn find_version(&mut self, written: &ObjectName, clause: Option<TableVersion>) -> Result<Found> {
        let described = self.described(written)?;
        let mut found = self.find_table(described.as_ref().map_or(written, |(base, _)| base))?;
        let subject = described.map(|(_, subject)| subject);
        if subject.is_none() && clause.is_none() {
            return Ok(found);
        }
        if let Some(subject) = subject.filter(|subject| clause.is_some() && !subject.is_of_one_snapshot()) {
            return Err(Error::invalid(format_args!("${} covers all versions, and takes no AS OF", subject.name())));
        }
        let mut table = history_of(&found)?;
        if let Some(version) = clause.map(|clause| self.as_of(clause)).transpose()?.flatten() {
            table = table.at(&version).translate().map_err(|error| within(error, &found))?;
        }
        let provider = match subject {
            Some(subject) => table.describe(subject).translate().map_err(|error| within(error, &found))?,
            None => table.provider(&[]),
        };
        found.name.extend(subject.map(|subject| format!("${}", subject.name())));
        found.planned.plan = scan(&found.name, provider, self.context.options())?;
        found.table = subject.is_none().then_some(table);
        Ok(found)
    }

    /// Plans a call of `table_changes`, if that is what `item` is.
    pub(super) fn table_changes(&mut self, item: &TableFactor) -> Result<Option<Planned>> {
        let TableFactor::Table { name, args: Some(given), .. } = item else { return Ok(None) };
        if !matches!(names::parts(name)?.as_slice(), [name] if names::matches(name, CHANGES)) {
            return Ok(None);
        }
        let values = given.args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.constant(expr.clone()),
            _ => Err(Error::invalid(CHANGES_USAGE)),
        });
        let values = values.collect::<Result<Vec<_>>>().map_err(|error| error.within(CHANGES))?;
        let ([name, from] | [name, from, _]) = values.as_slice() else { return Err(Error::invalid(CHANGES_USAGE)) };
        if self.is_unknown(name) {
            return Err(Error::invalid(
                "table_changes takes a table's name, which cannot be a parameter of a prepared statement: its columns depend on it",
            ));
        }
        let name = name.try_as_str().flatten().ok_or_else(|| Error::invalid(CHANGES_USAGE))?;
        let mut written = values.iter().zip(&given.args).filter(|(value, _)| self.is_unknown(value));
        let is_open = written.any(|(_, argument)| !argument.to_string().eq_ignore_ascii_case("NULL"));
        self.has_open_version |= is_open;
        let from = (!from.is_null()).then(|| self.version(from)).transpose()?;
        let to = values.get(2).filter(|to| !self.is_unknown(to)).map(|to| self.version(to)).transpose()?;
        // Planning reads manifests.
        self.may_wait()?;
        let found = self.find_version(&table_name(name)?, None)?;
        let changes = history_of(&found)?.changes(from, to).translate().map_err(|error| within(error, &found))?;
        Ok(Some(Planned { plan: scan(CHANGES, changes, self.context.options())?, depth: 0 }))
    }

    /// The table and the subject, if `written` ends in one after a `$`, and nothing has that very name.
    fn described(&mut self, written: &ObjectName) -> Result<Option<(ObjectName, Subject)>> {
        let mut parts = names::parts(written)?;
        let Some(last) = parts.pop() else { return Ok(None) };
        let Some((base, subject)) = with_subject(&last.value) else { return Ok(None) };
        let base = Ident { value: base.to_owned(), ..last.clone() };
        if self.exists(&parts, &last, &base)? {
            return Ok(None);
        }
        parts.push(base);
        Ok(Some((parts.into(), subject)))
    }

    /// Whether something has the `name` that would else mean a metadata table of `base`.
    fn exists(&mut self, prefix: &[Ident], name: &Ident, base: &Ident) -> Result<bool> {
        if name.quote_style == Some('\'') {
            let is_missing = |error: Error| matches!(error.kind(), ErrorKind::Io | ErrorKind::Invalid);
            return Ok(!prefix.is_empty() || !self.open_path(&name.value).is_err_and(is_missing));
        }
        if (prefix.is_empty() && self.use_with_query(name)?.is_some())
            || (is_own(prefix) && self.find_entry(name)?.is_some())
        {
            return Ok(true);
        }
        // The session's table hides a catalog's, and so do its metadata tables.
        if is_own(prefix) && self.find_entry(base)?.is_some() {
            return Ok(false);
        }
        // The list of tables comes first. Asked for a name with a `$`, a catalog may fail, and be asked again and again.
        Ok(self.find_name(prefix, name)?.is_some())
    }

    /// The version of an `AS OF` clause, unless it is a parameter that has no value yet.
    fn as_of(&mut self, clause: TableVersion) -> Result<Option<Version>> {
        let (expr, is_time) = match clause {
            TableVersion::VersionAsOf(parsed) => (travel::version(parsed), false),
            TableVersion::TimestampAsOf(expr) | TableVersion::ForSystemTimeAsOf(expr) => (expr, true),
            other => return Err(Error::unsupported(other)),
        };
        let value = self.constant(expr).map_err(|error| error.within("AS OF"))?;
        self.has_open_version |= self.is_unknown(&value);
        (!self.is_unknown(&value)).then(|| if is_time { self.time(&value) } else { self.version(&value) }).transpose()
    }

    pub(super) fn is_unknown(&self, value: &ScalarValue) -> bool {
        value.is_null() && self.context.parameters.describing
    }

    /// The value of an expression that sees no column.
    pub(super) fn constant(&mut self, mut expr: Expr) -> Result<ScalarValue> {
        let (written, scopes) = (expr.to_string(), std::mem::take(&mut self.scopes));
        let bound = self.expr(&mut expr);
        self.scopes = scopes;
        bound?;
        let planned =
            self.planner().sql_to_expr(expr, &DFSchema::empty(), &mut self.placeholders.clone()).translate()?;
        match self.context.fold(planned).translate()? {
            logical_expr::Expr::Literal(value, _) => Ok(value),
            _ => Err(Error::invalid(format_args!("{written} is not a constant"))),
        }
    }

    /// An integer is a snapshot's id, a text a name, and a date or timestamp a time.
    fn version(&self, value: &ScalarValue) -> Result<Version> {
        let data_type = value.data_type();
        match value.try_as_str().flatten() {
            Some(name) => Ok(Version::Name(name.to_owned())),
            None if data_type.is_temporal() && !value.is_null() => self.time(value),
            None => match value.to_string().parse() {
                Ok(id) if data_type.is_integer() || data_type.is_decimal() => Ok(Version::Id(id)),
                _ => Err(Error::invalid(format_args!("{value} is not a snapshot's id, nor a branch or tag in quotes"))),
            },
        }
    }

    /// A time without a zone is in the session's.
    pub(super) fn time(&self, value: &ScalarValue) -> Result<Version> {
        let zone = self.context.options().execution.time_zone.as_deref().unwrap_or(UTC);
        let micros = |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
        let stamp = match value.data_type() {
            DataType::Date32 | DataType::Date64 => value.cast_to(&micros(None)).ok(),
            DataType::Timestamp(..) => Some(value.clone()),
            _ => value.try_as_str().flatten().map(|text| nilas_exec::regular_time(text).as_ref().into()),
        };
        match stamp.and_then(|stamp| stamp.cast_to(&micros(Some(zone))).ok()) {
            Some(ScalarValue::TimestampMicrosecond(Some(micros), _)) => Ok(Version::Time(micros.div_euclid(1_000))),
            _ => {
                Err(Error::invalid(format_args!("{value} is not a time in {zone}; write one as '2025-01-31 12:00:00'")))
            }
        }
    }
}

/// The table and the subject that `name` spells, if it ends as `orders$files` does.
pub(super) fn with_subject(name: &str) -> Option<(&str, Subject)> {
    let (base, suffix) = name.rsplit_once('$').filter(|(base, _)| !base.is_empty())?;
    Some((base, Subject::ALL.into_iter().find(|subject| subject.name().eq_ignore_ascii_case(suffix))?))
}

fn history_of(found: &Found) -> Result<OpenTable> {
    found.table.clone().ok_or_else(|| within(Error::invalid("only an Iceberg table has a history"), found))
}

fn within(error: Error, found: &Found) -> Error {
    error.within(format_args!("in table '{}'", found.name))
}

/// The name that `text` spells in SQL. A text with a slash that spells none is a path.
pub(super) fn table_name(text: &str) -> Result<ObjectName> {
    let parsed = Tokens::read(text).and_then(|tokens| tokens.parse_list(|parser| parser.parse_object_name(false)));
    // To SQL, the rest of `events/*/x` or `t--old` is a comment.
    let has_comment = !text.contains(['"', '\'', '`']) && (text.contains("/*") || text.contains("--"));
    match parsed.as_deref() {
        Ok([name]) if !has_comment => Ok(name.clone()),
        _ if text.contains('/') => Ok(vec![Ident::with_quote('\'', text)].into()),
        _ => Err(Error::invalid(format_args!(
            "'{text}' is not a table's name: put double quotes around a part that needs them, and a slash in a path"
        ))),
    }
}
