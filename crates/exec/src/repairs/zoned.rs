//! `to_timestamp` and its kin.
//!
//! From a column of text they give the right instants, but not the zone that they promise. They drop an hour that
//! has no minutes, and `to_timestamp` takes an integer for a reading of the local clock.

use std::sync::Arc;

use arrow::array::{AsArray, StringViewArray};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};

use super::time_texts::regular_times;

/// Replaces `function` if it is one of them. It keeps its name.
pub(super) fn label(function: &mut Arc<ScalarUDF>) {
    if function.name().starts_with("to_timestamp") || function.name() == "to_unixtime" {
        *function = Arc::new(Zoned(ScalarUDF::clone(function)).into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Zoned(ScalarUDF);

impl ScalarUDFImpl for Zoned {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn with_updated_config(&self, config: &ConfigOptions) -> Option<ScalarUDF> {
        Some(Self(self.0.inner().with_updated_config(config)?).into())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let promised = call.return_type().clone();
        match call.args.as_mut_slice() {
            [seconds] if self.name() == "to_timestamp" && seconds.data_type().is_integer() => {
                let instants = DataType::Timestamp(TimeUnit::Second, Some("+00:00".into()));
                *seconds = seconds.cast_to(&DataType::Int64, None)?.cast_to(&instants, None)?;
            }
            [text] if text.data_type().is_string() => *text = regular_times(&text.to_array(call.number_rows)?)?.into(),
            texts if texts.iter().all(|text| text.data_type().is_string()) => give_minutes(texts, call.number_rows)?,
            _ => {}
        }
        match self.0.inner().invoke_with_args(call)? {
            times if times.data_type() == promised => Ok(times),
            // A direct cast would take them for readings of the local clock.
            times => times.cast_to(&DataType::Int64, None)?.cast_to(&promised, None),
        }
    }
}

/// If a format has hours and no minutes, gives minutes to the text and to every format.
fn give_minutes(arguments: &mut [ColumnarValue], rows: usize) -> Result<()> {
    let lacks_minutes = |format: &str| has_field(format, "HkIl") && !has_field(format, "M");
    let mut needed = false;
    for formats in arguments.iter().skip(1) {
        let formats = formats.cast_to(&DataType::Utf8View, None)?.into_array(1)?;
        for format in formats.as_string_view().iter().flatten() {
            if has_field(format, "Il") && !has_field(format, "pP") {
                return exec_err!("the format '{format}' has hours up to 12, but no %p");
            }
            needed |= lacks_minutes(format);
        }
    }
    for (place, texts) in arguments.iter_mut().enumerate().filter(|_| needed) {
        let views = texts.cast_to(&DataType::Utf8View, None)?.into_array(rows)?;
        let longer = |text: &str| [text, if place > 0 && lacks_minutes(text) { "|%M" } else { "|00" }].concat();
        let longer: StringViewArray = views.as_string_view().iter().map(|text| text.map(longer)).collect();
        *texts = ColumnarValue::Array(Arc::new(longer));
    }
    Ok(())
}

/// Whether `format` has a field with one of these letters, however it is padded.
fn has_field(format: &str, letters: &str) -> bool {
    let mut fields = format.split("%%").flat_map(|part| part.split('%').skip(1));
    fields.any(|field| field.trim_start_matches(['-', '_', '0']).starts_with(|letter| letters.contains(letter)))
}
