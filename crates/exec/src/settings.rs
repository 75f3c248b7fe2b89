//! The session settings: the shortcuts' switches, `SET nilas.<name> = false`, and the numbers that bear on workers.

use std::any::Any;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::error::Result;
use nilas_scan::{Switch, Switches};

use crate::shipping::Thresholds;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(Switches, pub(crate) Thresholds);

/// The switches as a session has set them.
pub(crate) fn switches(options: &ConfigOptions) -> Switches {
    options.extensions.get::<Settings>().map(|settings| settings.0).unwrap_or_default()
}

/// The value that a session starts with, for a name such as `nilas.hash_join`.
pub fn default_setting(name: &str) -> Option<String> {
    Settings::default().entries().into_iter().find(|entry| entry.key.eq_ignore_ascii_case(name))?.value
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "nilas";
}

impl ExtensionOptions for Settings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if let Some(set) = self.1.set(key, value) {
            return set;
        }
        let switch = Switch::ALL.iter().find(|switch| switch.name().eq_ignore_ascii_case(key)).ok_or_else(|| {
            let names: Vec<_> = Switch::ALL.iter().map(|switch| switch.name()).chain(Thresholds::names()).collect();
            plan_datafusion_err!("there is no setting nilas.{key}; the settings are {}", names.join(", "))
        })?;
        let Ok(on) = value.to_ascii_lowercase().parse() else {
            return plan_err!("nilas.{key} is true or false, not '{value}'");
        };
        self.0.set(*switch, on);
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |&switch: &Switch| ConfigEntry {
            key: format!("{}.{}", Self::PREFIX, switch.name()),
            value: Some(self.0.on(switch).to_string()),
            description: switch.description(),
        };
        Switch::ALL.iter().map(entry).chain(self.1.entries()).collect()
    }
}
