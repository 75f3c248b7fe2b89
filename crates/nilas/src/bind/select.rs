//! Binds one `SELECT`: expands `*`, names each result column, and lets later clauses see those names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, Ident, OrderBy, OrderByKind, Select, SelectFlavor, SelectItem,
    SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::expr::Aliases;
use super::scope::Column;
use super::{Binder, casts, fields, names, windows};
use crate::error::{Error, Result};
use crate::sql::limits::{STEP_DEPTH, check_depth};
use crate::sql::refuse;

/// The headers of result columns that share a name. A plan needs each name once, so there the second `id` is `id:1`.
#[derive(Default)]
pub(crate) struct Headers(HashMap<String, String>);

impl Headers {
    /// `schema` with the names that the user expects, if any differ.
    pub(crate) fn restore(&self, schema: &Schema) -> Option<SchemaRef> {
        schema.fields().iter().find(|field| self.0.contains_key(field.name()))?;
        let fields = schema.fields().iter().map(|field| match self.0.get(field.name()) {
            Some(header) => Arc::new(Field::clone(field).with_name(header)),
            None => Arc::clone(field),
        });
        Some(Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())))
    }
}

/// One column of a `SELECT`'s result.
pub(super) struct Output {
    pub(super) name: String,
    /// The name in the plan, if an earlier column has `name`.
    unique: Option<String>,
    /// The name until the `SELECT` is planned, if DataFusion would confuse `name` with an input column's.
    interim: Option<String>,
    /// Whether an input column of this name comes first, even in a clause that prefers aliases.
    pub(super) yields: bool,
    pub(super) value: Computed,
}

#[derive(PartialEq)]
pub(super) enum Computed {
    /// An input column under its own name.
    Column(Column),
    Expr(Box<Expr>),
}

impl Output {
    fn new(name: String, value: Computed) -> Self {
        Self { name, unique: None, interim: None, yields: false, value }
    }

    fn of(column: Column) -> Self {
        Self::new(column.name.to_string(), Computed::Column(column))
    }

    fn final_name(&self) -> &String {
        self.unique.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn planned_name(&self) -> Ident {
        names::quoted(self.interim.as_ref().unwrap_or(self.final_name()))
    }
}

/// Replaces each sort key that is also a result column by that column, as DataFusion needs after `DISTINCT`.
fn order_by_outputs(order_by: &mut OrderBy, outputs: &[Output]) {
    let OrderByKind::Expressions(keys) = &mut order_by.kind else { return };
    // A number is a position, not a value.
    for key in keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Value(_))) {
        let mut value = &key.expr;
        while let Expr::Nested(inner) = value {
            value = inner;
        }
        if let Some(output) = outputs.iter().find(|output| matches!(&output.value, Computed::Expr(e) if **e == *value))
        {
            key.expr = Expr::Identifier(output.planned_name());
        }
    }
}

/// Whether a sort key is a name or a position, and so means a result column before all else.
fn is_bare(key: &Expr) -> bool {
    match key {
        Expr::Nested(inner) => is_bare(inner),
        _ => matches!(key, Expr::Identifier(_) | Expr::Value(_)),
    }
}

/// Whether `column` is one of the bound `keys` of a `GROUP BY`.
fn is_among(column: &Expr, keys: &[Expr]) -> bool {
    keys.iter().any(|key| match key {
        Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => {
            sets.iter().any(|set| is_among(column, set))
        }
        Expr::Nested(inner) => is_among(column, std::slice::from_ref(inner)),
        _ => key == column,
    })
}

impl Binder<'_> {
    /// Also returns the names that the result's columns must be given, if some have interim ones.
    pub(super) fn select(
        &mut self,
        select: &mut Select,
        order_by: Option<&mut OrderBy>,
    ) -> Result<(usize, Vec<String>)> {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.projection.push(SelectItem::Wildcard(WildcardAdditionalOptions::default()));
        }
        refuse::select(select)?;
        self.grow(1)?;
        let (scope, from_depth) = self.from(&mut select.from)?;
        self.scopes.push(scope);
        let (depth, names) = self.clauses(select, order_by)?;
        self.scopes.pop();
        // The optimiser may merge an expression into those of the query below it, so their depths add up.
        Ok((check_depth(from_depth + depth + STEP_DEPTH)?, names))
    }

    fn clauses(&mut self, select: &mut Select, mut order_by: Option<&mut OrderBy>) -> Result<(usize, Vec<String>)> {
        let mut depth = self.expr(&mut select.selection)?.max(self.expr(&mut select.named_window)?);
        let mut outputs = Vec::new();
        for item in std::mem::take(&mut select.projection) {
            depth = depth.max(self.select_item(item, &mut outputs)?);
        }
        self.make_unique(&mut outputs);
        let mut keys: Vec<&mut Expr> = Vec::new();
        if let Some(Distinct::On(on)) = &mut select.distinct {
            keys.extend(on);
        }
        if let Some(OrderBy { kind: OrderByKind::Expressions(sorts), .. }) = &mut order_by {
            keys.extend(sorts.iter_mut().map(|sort| &mut sort.expr));
        }
        let mut names = Vec::new();
        let reads_inputs = select.having.is_some() || select.qualify.is_some() || !keys.iter().all(|key| is_bare(key));
        if reads_inputs && self.set_apart(&mut outputs) {
            names.extend(outputs.iter().map(|output| output.final_name().clone()));
        }

        depth = depth.max(self.expr_with(&mut select.group_by, Aliases::Last(&outputs))?);
        self.spell_out_keys(&mut select.group_by, &outputs);
        depth = depth.max(self.expr_with(&mut select.qualify, Aliases::First(&outputs))?);
        for key in keys {
            let aliases = if is_bare(key) { Aliases::First(&outputs) } else { Aliases::Last(&outputs) };
            depth = depth.max(self.expr_with(key, aliases)?);
        }
        if let Some(order_by) = order_by.as_deref_mut().filter(|_| select.distinct == Some(Distinct::Distinct)) {
            order_by_outputs(order_by, &outputs);
        }
        if let (Some(_), GroupByExpr::Expressions(keys, _), Some(scope)) =
            (&select.having, &select.group_by, self.scopes.last())
        {
            for column in scope.columns.iter().filter(|column| is_among(&self.reference(column), keys)) {
                let is_namesake = |output: &&mut Output| names::matches(&Ident::new(&output.name), &column.name);
                outputs.iter_mut().filter(is_namesake).for_each(|output| output.yields = true);
            }
        }
        depth = depth.max(self.expr_with(&mut select.having, Aliases::First(&outputs))?);
        select.projection = outputs.into_iter().map(|output| self.planned_item(output)).collect();
        windows::spell_out(select, order_by.as_deref_mut())?;
        casts::set_apart(select, order_by);
        Ok((depth, names))
    }

    /// Gives an interim name to each output that has the name of another value in the input. Says whether any has.
    fn set_apart(&self, outputs: &mut [Output]) -> bool {
        let mut inputs: HashMap<&str, Vec<(usize, usize)>> = HashMap::new();
        for &relation in self.scopes.last().iter().flat_map(|scope| &scope.relations) {
            for (at, field) in self.relations[relation].schema.fields().iter().enumerate() {
                inputs.entry(field.name()).or_default().push((relation, at));
            }
        }
        for (place, output) in outputs.iter_mut().enumerate() {
            let Some(namesakes) = inputs.get(output.final_name().as_str()) else { continue };
            if !matches!(&output.value, Computed::Column(column) if column.origins == *namesakes) {
                output.interim = Some(format!("{} (result {})", output.name, place + 1));
            }
        }
        outputs.iter().any(|output| output.interim.is_some())
    }

    /// The bound expression that computes `output`.
    pub(super) fn value_of(&self, output: &Output) -> Expr {
        match &output.value {
            Computed::Column(column) => self.reference(column),
            Computed::Expr(value) => Expr::clone(value),
        }
    }

    fn planned_item(&self, output: Output) -> SelectItem {
        let alias = output.planned_name();
        match output.value {
            Computed::Column(column) => SelectItem::ExprWithAlias { expr: self.reference(&column), alias },
            Computed::Expr(expr) => SelectItem::ExprWithAlias { expr: *expr, alias },
        }
    }

    fn select_item(&mut self, item: SelectItem, outputs: &mut Vec<Output>) -> Result<usize> {
        let (mut expr, alias) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.value)),
            SelectItem::ExprWithAliases { .. } => return Err(Error::unsupported("a list of aliases for one value")),
            SelectItem::Wildcard(options) => return self.wildcard(None, options, outputs),
            SelectItem::QualifiedWildcard(table, options) => return self.wildcard(Some(table), options, outputs),
        };
        while let Expr::Nested(inner) = expr {
            expr = *inner;
        }
        let written = match &expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(parts) => parts.as_slice(),
            _ => &[],
        };
        if alias.is_none() && !written.is_empty() {
            let (column, parts) = self.resolve(written)?;
            if parts == written.len() {
                outputs.push(Output::of(column));
                return Ok(1);
            }
        }
        let text = alias.is_none().then(|| expr.to_string());
        let depth = self.expr(&mut expr)?;
        let name = alias.or_else(|| fields::last_field(&expr)).or(text).unwrap_or_default();
        outputs.push(Output::new(name, Computed::Expr(Box::new(expr))));
        Ok(depth)
    }

    fn wildcard(
        &mut self,
        table: Option<SelectItemQualifiedWildcardKind>,
        options: WildcardAdditionalOptions,
        outputs: &mut Vec<Output>,
    ) -> Result<usize> {
        refuse::wildcard(&options)?;
        let all = self.wildcard_columns(table)?;
        let mut excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![names::single(name)?],
            Some(ExcludeSelectItem::Multiple(list)) => list.iter().map(names::single).collect::<Result<_>>()?,
            None => Vec::new(),
        };
        if let Some(except) = options.opt_except {
            excluded.push(except.first_element);
            excluded.extend(except.additional_elements);
        }
        let excluded = excluded.iter().map(|name| self.require_column(name, &all)).collect::<Result<Vec<_>>>()?;
        let kept: Vec<_> = all.into_iter().filter(|column| !excluded.contains(column)).collect();
        if kept.is_empty() {
            return Err(Error::invalid("* stands for no columns here"));
        }

        let first = outputs.len();
        outputs.extend(kept.iter().cloned().map(Output::of));
        let mut depth = 1;
        for mut replacement in options.opt_replace.into_iter().flat_map(|replace| replace.items) {
            let column = Computed::Column(self.require_column(&replacement.column_name, &kept)?);
            depth = depth.max(self.expr(&mut replacement.expr)?);
            let twice = || Error::invalid(format_args!("REPLACE names '{}' twice", replacement.column_name.value));
            let output = outputs[first..].iter_mut().find(|output| output.value == column).ok_or_else(twice)?;
            output.value = Computed::Expr(Box::new(replacement.expr));
        }
        Ok(depth)
    }

    fn wildcard_columns(&self, table: Option<SelectItemQualifiedWildcardKind>) -> Result<Vec<Column>> {
        let Some(scope) = self.scopes.last() else { return Ok(Vec::new()) };
        match table {
            None => Ok(scope.columns.clone()),
            Some(SelectItemQualifiedWildcardKind::ObjectName(name)) => {
                let known = scope.relations.iter().map(|index| self.relations[*index].name.as_str());
                let relation = self.find_relation(&names::parts(&name)?, &scope.relations)?;
                let relation = relation.ok_or_else(|| names::unknown("table", &name.to_string(), known))?;
                Ok(self.relations[relation].columns.clone())
            }
            Some(SelectItemQualifiedWildcardKind::Expr(_)) => Err(Error::unsupported(".* after an expression")),
        }
    }

    fn make_unique(&mut self, outputs: &mut [Output]) {
        let written: HashSet<String> = outputs.iter().map(|output| output.name.clone()).collect();
        if written.len() == outputs.len() {
            return;
        }
        let mut repeats: HashMap<String, usize> = HashMap::new();
        for output in outputs {
            let Some(count) = repeats.get_mut(&output.name) else {
                repeats.insert(output.name.clone(), 0);
                continue;
            };
            let unique = loop {
                *count += 1;
                let candidate = format!("{}:{count}", output.name);
                if !written.contains(&candidate) {
                    break candidate;
                }
            };
            self.headers.0.insert(unique.clone(), output.name.clone());
            output.unique = Some(unique);
        }
    }
}
