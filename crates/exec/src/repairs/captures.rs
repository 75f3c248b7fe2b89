//! `regexp_match` with a NULL for each group that took no part. Arrow leaves it out, so the later groups move up.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::{AsArray, ListBuilder, StringViewBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::functions::regex::compile_regex;
use datafusion::logical_expr::{ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

/// A column may hold a pattern for each row, and a compiled one can be large.
const KEPT_PATTERNS: usize = 64;

/// Replaces `function` if it is that one. It keeps its name.
pub(super) fn complete(function: &mut Arc<ScalarUDF>) {
    if function.name() == "regexp_match" {
        *function = Arc::new(Captures(ScalarUDF::clone(function)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Captures(ScalarUDF);

impl ScalarUDFImpl for Captures {
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = |at: usize| {
            let absent = ColumnarValue::Scalar(ScalarValue::Null);
            call.args.get(at).unwrap_or(&absent).cast_to(&DataType::Utf8View, None)?.to_array(call.number_rows)
        };
        let (texts, patterns, flags) = (column(0)?, column(1)?, column(2)?);
        let (mut lists, mut compiled) = (ListBuilder::new(StringViewBuilder::new()), HashMap::new());
        let mut rows =
            texts.as_string_view().iter().zip(patterns.as_string_view()).zip(flags.as_string_view()).peekable();
        while let Some(&((_, pattern), flags)) = rows.peek() {
            if flags.is_some_and(|flags| flags.contains('g')) {
                return exec_err!("regexp_match gives one match, and takes no flag g");
            }
            if compiled.len() == KEPT_PATTERNS {
                compiled.clear();
            }
            let regex = match compiled.entry((pattern, flags)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(pattern.map(|pattern| compile_regex(pattern, flags)).transpose()?),
            };
            while let Some(((text, _), _)) =
                rows.next_if(|&((_, next), next_flags)| (next, next_flags) == (pattern, flags))
            {
                let found = regex.as_ref().zip(text).and_then(|(regex, text)| regex.captures(text));
                // Without groups, the list holds the whole match.
                let groups = found.as_ref().map(|found| found.iter().skip(usize::from(found.len() > 1)));
                lists.append_option(groups.map(|groups| groups.map(|group| group.map(|it| it.as_str()))));
            }
        }
        Ok(cast(&lists.finish(), call.return_type())?.into())
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}
