//! Users' rules that an admin keeps in the server.

use serde_json::{Value, json};

use super::{Editable, RulePackId, Time};

/// One text of rules, which are switched on and off together.
#[derive(Clone, Debug)]
pub struct RulePack {
    pub id: RulePackId,
    pub name: String,
    /// YAML documents, as they were written.
    pub text: String,
    pub enabled: bool,
    pub updated_by: String,
    pub updated_at: Time,
}

impl Editable for RulePack {
    const NOUN: &'static str = "rule pack";

    fn editable(&self) -> Value {
        json!([self.name, self.text, self.enabled])
    }
}
