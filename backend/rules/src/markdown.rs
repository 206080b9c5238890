//! The rules as the pages of `docs/rules`.

use crate::{Registry, Rule, RuleInfo};

impl RuleInfo {
    pub fn grace_in_words(&self) -> String {
        Rule::BuiltIn(self).grace_in_words()
    }

    pub fn markdown(&self) -> String {
        Rule::BuiltIn(self).markdown()
    }
}

impl Rule<'_> {
    /// Its grace period, such as "10m" or "none".
    pub fn grace_in_words(self) -> String {
        if self.grace().is_zero() { "none".to_owned() } else { format!("{:#}", self.grace()) }
    }

    fn fix_in_words(self) -> &'static str {
        if self.has_fix() { "on approval" } else { "advice" }
    }

    /// Its page.
    pub fn markdown(self) -> String {
        let code = |names: Vec<String>| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let mut page = format!(
            "# {}\n\n{}.\n\n| Severity | Grace period | Fix |\n|---|---|---|\n| {} | {} | {} |\n",
            self.id(),
            self.title(),
            self.severity(),
            self.grace_in_words(),
            self.fix_in_words(),
        );
        for (heading, text) in self.sections() {
            page += &format!("\n## {heading}\n\n{text}\n");
        }
        page += &format!("\n## Access\n\nReads {}.\n", code(self.reads()));
        if self.has_fix() {
            page += &format!("\nThe fix needs {}.\n", code(self.writes()));
        }
        page
    }
}

/// A Markdown table of all rules, with links to their pages.
pub fn catalog_markdown() -> String {
    Registry::default().markdown()
}

impl Registry {
    /// As [`catalog_markdown`], with its users' rules.
    pub fn markdown(&self) -> String {
        let row = |rule: Rule| {
            let (id, title, severity) = (rule.id(), rule.title().replace('|', "\\|"), rule.severity());
            format!(
                "| [{id}]({id}.md) | {title} | {severity} | {} | {} |\n",
                rule.grace_in_words(),
                rule.fix_in_words()
            )
        };
        let rows: String = self.rules().map(row).collect();
        format!("| Rule | Finds | Severity | Grace period | Fix |\n|---|---|---|---|---|\n{rows}")
    }
}
