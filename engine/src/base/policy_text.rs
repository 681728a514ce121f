//! A policy as text.

use std::fmt;
use std::str::FromStr;

use super::error::Error;
use super::policy::Policy;

impl FromStr for Policy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut policy = Self::DEFAULT;
        for setting in text.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
            let refuse = |problem| Error::Policy { setting: setting.into(), problem };
            let (name, text) = setting.split_once('=').unwrap_or((setting, ""));
            let Some((_, value, allowed)) = policy.settings().find(|s| s.0 == name.trim()) else {
                return Err(refuse(format!("the settings are {}", Self::DEFAULT)));
            };
            *value = allowed.read(text.trim()).map_err(refuse)?;
        }
        Ok(policy)
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut policy = self.clone();
        let settings = policy.settings();
        let settings =
            settings.map(|(key, value, allowed)| format!("{key}={}", allowed.show(*value)));
        f.write_str(&settings.collect::<Vec<_>>().join(","))
    }
}
