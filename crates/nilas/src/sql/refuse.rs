//! Refuses by name what nilas does not do, above all the clauses that DataFusion parses and then ignores.
//!
//! Structs are taken apart field by field, so that a clause which a newer parser adds fails to compile here.

use datafusion::sql::sqlparser::ast::{
    CreateTable, GroupByExpr, Query, Select, SetOperator, SetQuantifier, TableAlias, TableFactor,
    WildcardAdditionalOptions,
};

use crate::error::{Error, Result};

/// Fails with the name of the first clause that is present.
pub(crate) fn any<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(Error::unsupported(name)))
}

pub(crate) fn query(query: &Query) -> Result<()> {
    let Query {
        with: _,
        body: _,
        order_by: _,
        limit_clause: _,
        fetch,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    any([
        (fetch.is_some(), "FETCH (use LIMIT)"),
        (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (!pipe_operators.is_empty(), "the pipe operator |>"),
    ])
}

pub(crate) fn select(select: &Select) -> Result<()> {
    let Select {
        select_token: _,
        optimizer_hints: _,
        distinct: _,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from: _,
        lateral_views,
        prewhere,
        selection: _,
        connect_by,
        group_by: GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers),
        cluster_by,
        distribute_by,
        sort_by,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor: _,
    } = select;
    any([
        (select_modifiers.is_some(), "a modifier after SELECT"),
        (top.is_some(), "TOP (use LIMIT)"),
        (projection.is_empty(), "SELECT without columns"),
        (exclude.is_some(), "EXCLUDE without *"),
        (into.is_some(), "SELECT INTO"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!modifiers.is_empty(), "WITH ROLLUP, WITH CUBE, WITH TOTALS or GROUPING SETS after a GROUP BY list"),
        (!cluster_by.is_empty(), "CLUSTER BY"),
        (!distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!sort_by.is_empty(), "SORT BY"),
        (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
    ])
}

/// DataFusion runs these two as semi and anti joins, which miscount duplicates.
pub(crate) fn set_operation(operator: SetOperator, quantifier: SetQuantifier) -> Result<()> {
    let all = quantifier == SetQuantifier::All;
    any([
        (all && operator == SetOperator::Intersect, "INTERSECT ALL"),
        (all && operator == SetOperator::Except, "EXCEPT ALL"),
    ])
}

pub(crate) fn wildcard(options: &WildcardAdditionalOptions) -> Result<()> {
    let WildcardAdditionalOptions {
        wildcard_token: _,
        opt_exclude: _,
        opt_except: _,
        opt_replace: _,
        opt_ilike,
        opt_rename,
        opt_alias,
    } = options;
    any([(opt_ilike.is_some(), "* ILIKE"), (opt_rename.is_some(), "* RENAME"), (opt_alias.is_some(), "an alias for *")])
}

pub(crate) fn table(factor: &TableFactor) -> Result<()> {
    match factor {
        TableFactor::Table {
            name: _,
            alias: _,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints,
        } => any([
            (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
            (!with_hints.is_empty() || !index_hints.is_empty(), "a table hint"),
            (version.is_some() && args.is_some(), "AS OF on a table function"),
            (*with_ordinality, "WITH ORDINALITY"),
            (!partitions.is_empty(), "PARTITION after a table"),
            (json_path.is_some(), "a JSON path after a table"),
            (sample.is_some(), "TABLESAMPLE"),
        ]),
        TableFactor::Derived { lateral: _, subquery: _, alias: _, sample } => any([(sample.is_some(), "TABLESAMPLE")]),
        TableFactor::UNNEST { with_offset, with_ordinality, .. } => {
            any([(*with_offset, "WITH OFFSET"), (*with_ordinality, "WITH ORDINALITY")])
        }
        TableFactor::NestedJoin { .. } => Ok(()),
        TableFactor::Pivot { .. } => Err(Error::unsupported("PIVOT")),
        TableFactor::Unpivot { .. } => Err(Error::unsupported("UNPIVOT")),
        TableFactor::MatchRecognize { .. } => Err(Error::unsupported("MATCH_RECOGNIZE")),
        other => Err(Error::unsupported(format_args!("FROM {other}"))),
    }
}

pub(crate) fn alias(TableAlias { explicit: _, name: _, columns, at }: &TableAlias) -> Result<()> {
    any([
        (columns.iter().any(|column| column.data_type.is_some()), "a column type in an alias"),
        (at.is_some(), "AT after an alias"),
    ])
}

/// DataFusion never checks a constraint, yet its optimiser trusts one.
pub(crate) fn constraints(create: &CreateTable) -> Result<()> {
    let on_columns = create.columns.iter().any(|column| !column.options.is_empty());
    any([(on_columns || !create.constraints.is_empty(), "a constraint or default in CREATE TABLE")])
}
