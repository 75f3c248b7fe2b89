//! Finds catalogs where PyIceberg does: in `.pyiceberg.yaml` and in `PYICEBERG_*` variables.
//!
//! Names of catalogs and properties are folded to lower case, and values are kept as text. A nested section becomes
//! dotted names, so `ssl: {cabundle: x}` and `ssl.cabundle: x` are the same.

mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::{Error, Properties, Result};

const FILE_NAME: &str = ".pyiceberg.yaml";

/// A thousand catalogs fit in this; anything larger is some other file.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The catalogs that the user has set up for PyIceberg.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Configuration {
    /// The properties of each catalog, by its name.
    pub catalogs: BTreeMap<String, Properties>,
    default: Option<String>,
}

/// The catalogs of [`Configuration::from_environment`].
pub fn configured() -> Result<BTreeMap<String, Properties>> {
    Ok(Configuration::from_environment()?.catalogs)
}

/// The [default name](Configuration::default_name) of [`Configuration::from_environment`].
pub fn default_name() -> Result<String> {
    Ok(Configuration::from_environment()?.default_name().to_owned())
}

impl Configuration {
    /// Reads the configuration of this process.
    pub fn from_environment() -> Result<Self> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::read(&variables.collect(), std::env::home_dir().as_deref(), Path::new("."))
    }

    /// Reads the first file that says anything in `$PYICEBERG_HOME`, `home` and `current`, and then the variables,
    /// which win.
    pub fn read(variables: &BTreeMap<String, String>, home: Option<&Path>, current: &Path) -> Result<Self> {
        let chosen = property(variables, "PYICEBERG_HOME").map(Path::new);
        let mut configuration = Self::default();
        for folder in [chosen, home, Some(current)].into_iter().flatten() {
            let settings = read_file(&folder.join(FILE_NAME))?;
            if !settings.is_empty() {
                settings.into_iter().for_each(|(path, value)| configuration.set(&path, value));
                break;
            }
        }
        for (name, value) in variables {
            if let Some(name) = name.to_lowercase().strip_prefix("pyiceberg_") {
                let path: Vec<_> = name.split("__").map(|level| level.replace('_', "-")).collect();
                configuration.set(&path, value.clone());
            }
        }
        Ok(configuration)
    }

    /// The name in `default-catalog`, or else `default`. There may be no such catalog.
    pub fn default_name(&self) -> &str {
        self.default.as_deref().unwrap_or("default")
    }

    fn set(&mut self, path: &[String], value: String) {
        match path {
            [key] if key == "default-catalog" => self.default = Some(value.to_lowercase()).filter(|v| !v.is_empty()),
            [section, name, key @ ..] if section == "catalog" && !key.is_empty() => {
                self.catalogs.entry(name.clone()).or_default().insert(key.join("."), value);
            }
            _ => {}
        }
    }
}

impl fmt::Debug for Configuration {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Configuration").field("catalogs", &self.catalogs.keys()).finish_non_exhaustive()
    }
}

fn read_file(path: &Path) -> Result<Vec<yaml::Setting>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let in_file = |error: Error| error.at(format_args!("cannot read '{}'", absolute(path).display()));
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| in_file(Error::invalid(error)))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(in_file(Error::invalid(format!("it is larger than {MAX_FILE_BYTES} bytes"))));
    }
    yaml::settings(text.trim_start_matches('\u{feff}')).map_err(in_file)
}

/// `path` as it is meant now, whatever the current folder becomes.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// A property's value. As in PyIceberg, an empty one is not set.
pub(crate) fn property<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.get(key).map(String::as_str).filter(|value| !value.is_empty())
}

pub(crate) fn required<'a>(properties: &'a Properties, key: &str) -> Result<&'a str> {
    property(properties, key).ok_or_else(|| Error::invalid(format!("the property '{key}' is missing")))
}

pub(crate) fn flag(properties: &Properties, key: &str) -> Result<Option<bool>> {
    nilas_store::flag(properties, key).map_err(Error::invalid)
}

pub(crate) fn number(properties: &Properties, key: &str) -> Result<Option<u32>> {
    let wrong = |_| Error::invalid(format!("the property '{key}' must be a whole number up to {}", u32::MAX));
    property(properties, key).map(|value| value.trim().parse().map_err(wrong)).transpose()
}
