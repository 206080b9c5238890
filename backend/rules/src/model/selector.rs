//! A label selector as objects hold it.

use serde::Deserialize;

use super::Labels;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn admits(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            _ => value.is_none(),
        }
    }
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// The labels that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|requirement| &requirement.key))
    }

    /// Whether it turns away a label that `other` demands, so that nothing matches both.
    pub fn rules_out(&self, other: &Self) -> bool {
        other.match_labels.iter().any(|(key, value)| {
            let mut requirements = self.match_expressions.iter().filter(|requirement| requirement.key == *key);
            self.match_labels.get(key).is_some_and(|own| own != value)
                || requirements.any(|requirement| !requirement.admits(Some(value)))
        })
    }

    /// The selector of a request that finds at least what all of these match. `None` asks for everything.
    pub fn request<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let labels: Labels = all.into_iter().flat_map(|selector| selector.match_labels.clone()).collect();
        let terms: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }
}
