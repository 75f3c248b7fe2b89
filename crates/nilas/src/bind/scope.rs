//! The relations and columns that an expression can see, and the look-up of a column among them.
//!
//! A hidden column is in no scope's `columns`, so `*` and `NATURAL JOIN` never meet it. Naming one binds its
//! relation again, with that column after its own.

use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident, ObjectName,
};

use super::Binder;
use super::names::{self, quoted};
use super::namespaces::levels;
use super::tables::Stored;
use crate::catalogs::MAX_LEVELS;
use crate::error::{Error, Result, Translate};

/// The most that can stand before a column: a catalog, the levels of a namespace, and a table.
const MAX_QUALIFIERS: usize = MAX_LEVELS + 2;

/// One item of a `FROM` clause.
pub(super) struct Relation {
    /// The qualifier of each of its columns.
    pub(super) name: String,
    /// The catalog and schema that may stand before the name.
    pub(super) prefix: Vec<String>,
    /// Its own columns, then the hidden ones that are in use.
    pub(super) schema: DFSchemaRef,
    /// Its own columns.
    pub(super) columns: Vec<Column>,
    pub(super) stored: Option<Stored>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Column {
    pub(super) name: Arc<str>,
    /// Relations and their fields. The key of a full join with `USING` is the first of several that is not NULL.
    pub(super) origins: Vec<(usize, usize)>,
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) relations: Vec<usize>,
    /// What `*` stands for, and what an unqualified name can mean.
    pub(super) columns: Vec<Column>,
}

/// The name under which DataFusion finds a relation's plan.
pub(super) fn placeholder(relation: usize) -> String {
    format!("relation_{relation}")
}

/// A plain call of a function.
pub(super) fn call(name: Ident, arguments: Vec<Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(argument.into())).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: vec![] }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: vec![],
    })
}

impl Scope {
    pub(super) fn extend(&mut self, other: Scope) {
        self.relations.extend(other.relations);
        self.columns.extend(other.columns);
    }
}

impl Binder<'_> {
    /// Adds a relation whose plan qualifies every column by `name`, and returns its index.
    pub(super) fn add_relation(&mut self, name: String, plan: LogicalPlan) -> Result<usize> {
        let (index, plan) = (self.relations.len(), nilas_exec::without_dependencies(plan).translate()?);
        let schema = Arc::clone(plan.schema());
        let fields = schema.fields().iter().enumerate();
        let columns =
            fields.map(|(at, field)| Column { name: field.name().as_str().into(), origins: vec![(index, at)] });
        let columns = columns.collect();
        self.relations.push(Relation { name, prefix: Vec::new(), schema, columns, stored: None });
        self.placeholders.insert_cte(placeholder(index), plan);
        Ok(index)
    }

    /// The expression that reads `column`.
    pub(super) fn reference(&self, column: &Column) -> Expr {
        let read = |&(relation, field): &(usize, usize)| {
            let relation = &self.relations[relation];
            Expr::CompoundIdentifier(vec![quoted(&relation.name), quoted(relation.schema.field(field).name())])
        };
        if let [origin] = column.origins.as_slice() {
            return read(origin);
        }
        call(Ident::new("coalesce"), column.origins.iter().map(read).collect())
    }

    /// The one of `columns` that `written` means, if any.
    pub(super) fn find_column(&self, written: &Ident, columns: &[Column]) -> Result<Option<Column>> {
        match names::best(written, columns.iter().map(|column| (&*column.name, column))).as_slice() {
            [] => Ok(None),
            [(_, column)] => Ok(Some(Column::clone(column))),
            several => Err(names::ambiguous(written, several.iter().map(|(_, c)| self.reference(c).to_string()))),
        }
    }

    pub(super) fn require_column(&self, written: &Ident, columns: &[Column]) -> Result<Column> {
        let missing = || names::unknown("column", &written.value, columns.iter().map(|column| &*column.name));
        self.find_column(written, columns)?.ok_or_else(missing)
    }

    /// The one of `relations` that `written` means, such as `t` or `public.t`.
    pub(super) fn find_relation(&self, written: &[Ident], relations: &[usize]) -> Result<Option<usize>> {
        let Some((name, prefix)) = written.split_last() else { return Ok(None) };
        let prefix: Vec<_> = prefix.iter().flat_map(levels).collect();
        let candidates = relations.iter().map(|&index| (&self.relations[index], index)).filter(|(relation, _)| {
            let mut stored = relation.prefix.iter().flat_map(|level| level.split('.')).rev();
            prefix.iter().rev().all(|part| stored.next().is_some_and(|level| names::matches(part, level)))
        });
        names::find(name, candidates.map(|(relation, index)| (relation.name.as_str(), index)))
    }

    /// The column that the first parts of `written` name, and how many parts that takes. The rest are fields.
    pub(super) fn resolve(&mut self, written: &[Ident]) -> Result<(Column, usize)> {
        let mut nearest_miss = None;
        for level in (0..self.scopes.len()).rev() {
            for qualifiers in (1..written.len().min(MAX_QUALIFIERS + 1)).rev() {
                let name = &written[qualifiers];
                let Some(relation) = self.find_relation(&written[..qualifiers], &self.scopes[level].relations)? else {
                    continue;
                };
                let own = self.find_column(name, &self.relations[relation].columns)?;
                if let Some(column) = own.map_or_else(|| self.hidden_column(name, &[relation]), |own| Ok(Some(own)))? {
                    return Ok((column, qualifiers + 1));
                }
                nearest_miss = nearest_miss.or(Some((relation, name)));
            }
            if let Some(column) = self.find_column(&written[0], &self.scopes[level].columns)? {
                return Ok((column, 1));
            }
            let relations = self.scopes[level].relations.clone();
            if let Some(column) = self.hidden_column(&written[0], &relations)? {
                return Ok((column, 1));
            }
        }
        Err(match (nearest_miss, written) {
            (Some((relation, name)), _) => {
                let relation = &self.relations[relation];
                let known = relation.columns.iter().map(|column| &*column.name);
                names::unknown("column", &format!("{}.{}", relation.name, name.value), known)
            }
            (None, [name]) => {
                let known = self.scopes.iter().rev().flat_map(|scope| &scope.columns).map(|column| &*column.name);
                names::unknown("column", &name.value, known)
            }
            (None, _) => Error::invalid(format_args!("no table or column named '{}' in this query", written[0].value)),
        })
    }

    /// The hidden column that `written` names in one of `relations`, which from now on returns it.
    pub(super) fn hidden_column(&mut self, written: &Ident, relations: &[usize]) -> Result<Option<Column>> {
        let offers = relations.iter().filter_map(|&index| {
            let offered = self.relations[index].stored.as_ref()?.table.hidden();
            Some((index, offered.into_iter().find(|hidden| names::matches(written, hidden.name()))?))
        });
        match offers.collect::<Vec<_>>().as_slice() {
            [] => Ok(None),
            &[(relation, hidden)] => {
                let field = self.reveal(relation, hidden)?;
                self.label_scan(relation)?;
                Ok(Some(Column { name: hidden.name().into(), origins: vec![(relation, field)] }))
            }
            several => {
                let name = |&(index, _): &(usize, _)| format!("{}.{written}", quoted(&self.relations[index].name));
                Err(names::ambiguous(written, several.iter().map(name)))
            }
        }
    }
}
