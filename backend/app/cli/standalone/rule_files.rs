//! The flag `--rules`, which adds users' rules to the built-in ones.

use std::path::PathBuf;

use anyhow::Context;
use unstick_rules::{Registry, Rule};

#[derive(clap::Args)]
#[group(id = "rule-files")]
pub struct Options {
    /// Also use your own rules, from these files or folders
    #[arg(long = "rules", id = "rule_files", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
}

impl Options {
    pub fn load(&self) -> anyhow::Result<Registry> {
        load(&self.paths)
    }
}

pub fn load(paths: &[PathBuf]) -> anyhow::Result<Registry> {
    Ok(Registry::of(&unstick_cluster::read_rule_files(paths)?)?)
}

/// The rule that a flag or a file names.
pub fn find<'a>(registry: &'a Registry, id: &str) -> anyhow::Result<Rule<'a>> {
    let unknown = || format!("there is no rule \"{id}\": `unstick rules` lists them, and --rules adds your own");
    registry.find(id).with_context(unknown)
}
