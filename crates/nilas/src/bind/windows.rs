//! Writes out the windows that a `WINDOW` clause names.
//!
//! DataFusion does so in the select list alone, and ignores the name in `OVER (w ORDER BY x)`.

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, NamedWindowDefinition, NamedWindowExpr, OrderBy, Select, WindowSpec, WindowType,
};

use super::names;
use super::own_values::each_value;
use crate::error::{Error, Result};

type Known = [(String, WindowSpec)];

pub(super) fn spell_out(select: &mut Select, order_by: Option<&mut OrderBy>) -> Result<()> {
    let mut known = Vec::new();
    for NamedWindowDefinition(name, window) in std::mem::take(&mut select.named_window) {
        let window = match window {
            NamedWindowExpr::NamedWindow(base) => WindowType::NamedWindow(base),
            NamedWindowExpr::WindowSpec(spec) => WindowType::WindowSpec(spec),
        };
        known.push((name.value, whole(window, &known)?));
    }
    let mut failure = None;
    each_value(select, order_by, |value| {
        if let Expr::Function(call) = value {
            let spec = call.over.take().map(|window| whole(window, &known)).transpose();
            call.over = spec.map_err(|error| failure.get_or_insert(error)).ok().flatten().map(WindowType::WindowSpec);
        }
    });
    failure.map_or(Ok(()), Err)
}

/// `window` with the clauses of the one that it names.
fn whole(window: WindowType, known: &Known) -> Result<WindowSpec> {
    let mut own = match window {
        WindowType::NamedWindow(name) => return find(&name, known).cloned(),
        WindowType::WindowSpec(spec) => spec,
    };
    let Some(name) = own.window_name.take() else { return Ok(own) };
    let base = find(&name, known)?.clone();
    let clauses = [
        ("PARTITION BY", !own.partition_by.is_empty() && !base.partition_by.is_empty()),
        ("ORDER BY", !own.order_by.is_empty() && !base.order_by.is_empty()),
        ("frame", own.window_frame.is_some() && base.window_frame.is_some()),
    ];
    if let Some((clause, _)) = clauses.iter().find(|(_, is_twice)| *is_twice) {
        return Err(Error::invalid(format_args!("the window '{}' has its own {clause} already", name.value)));
    }
    own.partition_by.extend(base.partition_by);
    own.order_by.extend(base.order_by);
    Ok(WindowSpec { window_frame: own.window_frame.or(base.window_frame), ..own })
}

fn find<'a>(name: &Ident, known: &'a Known) -> Result<&'a WindowSpec> {
    let found = names::find(name, known.iter().map(|(name, spec)| (name.as_str(), spec)))?;
    found.ok_or_else(|| names::unknown("window", &name.value, known.iter().map(|(name, _)| name.as_str())))
}
