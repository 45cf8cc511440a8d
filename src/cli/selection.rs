//! The arguments that choose targets, shared by the commands that read `smoke.toml`.

use std::path::PathBuf;

use crate::config::{self, Config, ConfigError, SelectError, Target};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Selection {
    /// Only these targets
    #[arg(value_name = "NAME", help_heading = None)]
    pub names: Vec<String>,

    /// Only targets in these languages, such as python or py, or with this label as their `lang`
    #[arg(long = "lang", value_name = "LANG", value_delimiter = ',')]
    pub langs: Vec<String>,

    /// The config file [default: smoke.toml, here or in a parent folder]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Selection {
    pub fn load(&self) -> Result<Config, ConfigError> {
        config::load(self.config.as_deref())
    }

    pub fn targets<'a>(&self, config: &'a Config) -> Result<Vec<&'a Target>, SelectError> {
        config.select(&self.names, &self.langs)
    }
}
