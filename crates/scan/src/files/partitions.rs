//! Reads Hive partition folders, named `key=value`, as columns with one value for each file.
//!
//! A key takes a narrower type than text only if every value prints back as it was written, so
//! `007` and `7` never become one partition.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// The value that Hive writes for NULL.
const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug)]
pub(super) struct PartitionKey {
    pub(super) name: String,
    /// Each file's value, as text.
    pub(super) texts: StringViewArray,
    /// The same, in the key's type.
    pub(super) values: ArrayRef,
}

/// The key and the value of a partition folder, still encoded.
pub(super) fn split_folder(name: &str) -> Option<(&str, &str)> {
    name.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// The partition keys, outermost first. Every file must lie under the same ones.
pub(super) fn keys(root: &Path, paths: &[String]) -> Result<Vec<PartitionKey>> {
    let files = paths.iter().map(|path| folders(path, root)).collect::<Result<Vec<_>>>()?;
    let (first, expected) = (&paths[0], names(&files[0]));
    if let Some((_, key)) = expected.iter().enumerate().find(|&(place, key)| expected[..place].contains(key)) {
        return Err(Error::invalid(format!("the partition key '{key}' comes twice in its path")).in_file(first));
    }
    if let Some((path, found)) =
        paths.iter().zip(files.iter().map(|file| names(file))).find(|(_, found)| *found != expected)
    {
        let (found, expected) = (found.join(", "), expected.join(", "));
        let message = format!("its partition keys are ({found}), but those of '{first}' are ({expected})");
        return Err(Error::invalid(message).in_file(path));
    }
    let key = |(place, name): (usize, &&str)| {
        let texts: StringViewArray =
            files.iter().map(|file| Some(&*file[place].1).filter(|&text| text != NULL_VALUE)).collect();
        PartitionKey { name: name.to_string(), values: typed(&texts), texts }
    };
    Ok(expected.iter().enumerate().map(key).collect())
}

type Folder<'a> = (Cow<'a, str>, Cow<'a, str>);

fn names<'a>(folders: &'a [Folder]) -> Vec<&'a str> {
    folders.iter().map(|(key, _)| &**key).collect()
}

/// The decoded key and value of each partition folder between `root` and the file.
fn folders<'a>(path: &'a str, root: &Path) -> Result<Vec<Folder<'a>>> {
    let decode = |text: &'a str| {
        let fault = |_| Error::invalid(format!("'{text}' in its path does not decode to UTF-8")).in_file(path);
        percent_decode_str(text).decode_utf8().map_err(fault)
    };
    let below = Path::new(path).strip_prefix(root).ok().and_then(Path::parent);
    let partitions = below.into_iter().flatten().filter_map(|name| split_folder(name.to_str()?));
    partitions.map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

fn typed(texts: &StringViewArray) -> ArrayRef {
    let round_trip = |data_type: &DataType| {
        let values = cast(texts, data_type).ok()?;
        let printed = cast(&values, &DataType::Utf8View).ok()?;
        (texts.null_count() < texts.len() && printed.as_string_view().iter().eq(texts)).then_some(values)
    };
    [DataType::Int64, DataType::Date32].iter().find_map(round_trip).unwrap_or_else(|| Arc::new(texts.clone()))
}
