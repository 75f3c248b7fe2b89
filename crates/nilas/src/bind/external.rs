//! `CREATE EXTERNAL TABLE`: a name for a path, and the ranges that its options declare.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::Schema;
use datafusion::sql::parser::CreateExternalTable;
use datafusion::sql::sqlparser::ast::{Expr, OrderByExpr, UnaryOperator, Value};
use datafusion::sql::sqlparser::parser::Parser;
use nilas_exec::{DeclaredKey, DeclaredRanges};

use super::{Action, Binder, names};
use crate::error::{Error, Result, Translate};
use crate::session_catalog::{Entry, anchored};
use crate::sql::{Tokens, refuse};

const KEYS: &str = "range.keys";
const SPLITS: &str = "range.splits";

impl Binder<'_> {
    pub(super) fn create_external_table(&mut self, create: CreateExternalTable) -> Result<Action> {
        refuse::any([
            (!create.file_type.eq_ignore_ascii_case("parquet"), "CREATE EXTERNAL TABLE of any format but PARQUET"),
            (!create.columns.is_empty() || !create.constraints.is_empty(), "a column list in CREATE EXTERNAL TABLE"),
            (!create.table_partition_cols.is_empty(), "PARTITIONED BY in CREATE EXTERNAL TABLE"),
            (!create.order_exprs.is_empty(), "WITH ORDER"),
            (create.unbounded, "UNBOUNDED"),
            (create.locations.len() != 1, "more than one LOCATION"),
        ])?;
        let creation = self.creation(&create.name, create.or_replace, create.if_not_exists)?;
        let (mut keys, mut splits) = (None, None);
        for (name, value) in create.options {
            let option = match name.to_ascii_lowercase().as_str() {
                KEYS => &mut keys,
                SPLITS => &mut splits,
                _ => return Err(Error::invalid(format_args!("no option '{name}'; there are '{KEYS}' and '{SPLITS}'"))),
            };
            if option.replace(value.clone().into_string().unwrap_or_else(|| value.to_string())).is_some() {
                return Err(Error::invalid(format_args!("the option '{name}' is given twice")));
            }
        }
        self.check_path(&create.locations.concat())?;
        let (path, storage) = (anchored(&create.locations.concat())?, self.catalog.storage.clone());
        let mut table = self.catalog.open(&path, &storage)?;
        let ranges = match (keys, splits) {
            (None, None) => None,
            (Some(keys), Some(splits)) => Some(Arc::new(self.ranges(&keys, &splits, &table.provider(&[]).schema())?)),
            _ => return Err(Error::invalid(format_args!("'{KEYS}' and '{SPLITS}' must be given together"))),
        };
        if let Some(ranges) = &ranges {
            table = table.with_ranges(ranges).translate()?;
        }
        Ok(Action::Register(creation, Entry::Path { path, storage, ranges, registered: table.provider(&[]) }))
    }

    fn ranges(&self, keys: &str, splits: &str, schema: &Schema) -> Result<DeclaredRanges> {
        let within = |option: &'static str| move |error: Error| error.within(format_args!("in '{option}'"));
        let keys = Tokens::read(keys).and_then(|keys| keys.parse_list(|parser| parser.parse_order_by_expr()));
        let keys = keys.and_then(|keys| keys.into_iter().map(|key| self.range_key(key, schema)).collect());
        let mut keys: Vec<DeclaredKey> = keys.map_err(within(KEYS))?;
        let splits =
            Tokens::read(splits).and_then(|splits| splits.parse_list(|parser: &mut Parser| parser.parse_expr()));
        for split in splits.map_err(within(SPLITS))? {
            let values = match &split {
                Expr::Tuple(values) => values.as_slice(),
                Expr::Nested(value) => std::slice::from_ref(&**value),
                value => std::slice::from_ref(value),
            };
            if values.len() != keys.len() {
                return Err(Error::invalid(format_args!(
                    "the split {split} needs one value for each of {} keys",
                    keys.len()
                )));
            }
            for (key, value) in keys.iter_mut().zip(values) {
                key.splits.push(text(value).map_err(within(SPLITS))?);
            }
        }
        Ok(DeclaredRanges { keys })
    }

    fn range_key(&self, key: OrderByExpr, schema: &Schema) -> Result<DeclaredKey> {
        let OrderByExpr { expr: Expr::Identifier(written), options, with_fill: None } = &key else {
            return Err(Error::invalid(format_args!("a range key is a column's name, not {key}")));
        };
        let columns = || schema.fields().iter().map(|field| field.name().as_str());
        let name = names::find(written, columns().map(|name| (name, name)))?;
        let name = name.ok_or_else(|| names::unknown("column", &written.value, columns()))?.to_owned();
        let descending = options.asc == Some(false);
        let nulls_first = options.nulls_first.unwrap_or_else(|| {
            match self.context.state.config_options().sql_parser.default_null_ordering.as_str() {
                "nulls_first" => true,
                "nulls_last" => false,
                "nulls_min" => !descending,
                _ => descending,
            }
        });
        Ok(DeclaredKey { name, order: SortOptions { descending, nulls_first }, splits: Vec::new() })
    }
}

/// A literal as text, or `None` for NULL.
fn text(literal: &Expr) -> Result<Option<String>> {
    let text = match literal {
        Expr::Value(value) => match &value.value {
            Value::Null => return Ok(None),
            Value::Number(..) | Value::Boolean(_) => Some(value.to_string()),
            other => other.clone().into_string(),
        },
        Expr::TypedString(typed) => typed.value.clone().into_string(),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if matches!(**expr, Expr::Value(_)) => {
            Some(literal.to_string())
        }
        _ => None,
    };
    text.map(Some).ok_or_else(|| Error::invalid(format_args!("a split holds literals, not {literal}")))
}
