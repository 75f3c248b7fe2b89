//! The table functions `read_csv` and `read_json`: a path, and named options for what is otherwise detected.

use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, ObjectName, TableAlias, Value};
use nilas_exec::{Argument, TextFormat};

use super::{Binder, names};
use crate::error::{Error, Result, Translate};

pub(super) fn functions() -> [(&'static str, TextFormat); 2] {
    [("read_csv", TextFormat::csv()), ("read_json", TextFormat::json())]
}

/// The name and the format of the function that `written` means, if it is one of these.
pub(super) fn function(written: &ObjectName) -> Option<(&'static str, TextFormat)> {
    let name = names::single(written).ok()?;
    functions().into_iter().find(|(known, _)| names::matches(&name, known))
}

impl Binder<'_> {
    /// Adds the relation of a call, and returns its index and depth.
    pub(super) fn read_text(
        &mut self,
        (function, mut format): (&str, TextFormat),
        arguments: &[FunctionArg],
        alias: Option<TableAlias>,
    ) -> Result<(usize, usize)> {
        let usage = || {
            Error::invalid(format_args!(
                "{function} takes a path and then named options, as in {function}('path', all_text => true)"
            ))
        };
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), options @ ..] = arguments else { return Err(usage()) };
        let Some(Argument::Text(path)) = self.argument(path) else { return Err(usage()) };
        let mut given = Vec::new();
        for option in options {
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } = option else {
                return Err(usage());
            };
            let name = name.value.to_lowercase();
            if given.contains(&name) {
                return Err(Error::invalid(format_args!("the option {name} is given twice")));
            }
            let value = self
                .argument(value)
                .ok_or_else(|| Error::invalid(format_args!("the option {name} takes a literal, not {value}")))?;
            format.set(&name, value).map_err(|error| DataFusionError::External(error.into())).translate()?;
            given.push(name);
        }
        let table = self.open_path_as(&path, Some(&format))?;
        let found = self.found(function.to_owned(), Vec::new(), table)?;
        self.add_table(found, alias)
    }

    /// A literal, or a parameter that holds a string.
    fn argument(&self, written: &Expr) -> Option<Argument> {
        let text = |element| match self.argument(element)? {
            Argument::Text(text) => Some(text),
            _ => None,
        };
        match written {
            Expr::Array(list) => list.elem.iter().map(text).collect::<Option<_>>().map(Argument::Texts),
            Expr::Value(literal) => match &literal.value {
                Value::Boolean(on) => Some(Argument::Flag(*on)),
                Value::Number(digits, _) => digits.parse().ok().map(Argument::Count),
                Value::Placeholder(name) => self.argument(&self.context.parameters.bind(name).ok()?),
                other => other.clone().into_string().map(Argument::Text),
            },
            _ => None,
        }
    }
}
