//! Messages that end in commands to run, which are their indented lines.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;

use super::prose::Words;

const INDENT: &str = "  ";
const FIRST_COMMAND: &str = ":\n  ";

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if !lines.is_empty() %}{{ super::command(lines.join("\n")) }}{% endif %}
{%- if !afterword.is_empty() %}<p class="small">{{ afterword.prose() }}</p>{% endif %}"#
)]
pub struct Commands {
    lines: Vec<String>,
    afterword: String,
}
impl HtmlSafe for Commands {}

pub trait Instructions: Display {
    /// The words before its commands, as a sentence.
    fn introduction(&self) -> String {
        let text = self.to_string();
        text.split_once(FIRST_COMMAND).map_or(&*text, |(introduction, _)| introduction).sentence()
    }

    /// Its commands as a block to copy, and the words after them. Most messages have neither.
    fn commands(&self) -> Commands {
        let text = self.to_string();
        let rest = text.split_once(FIRST_COMMAND).map(|(_, rest)| format!("{INDENT}{rest}")).unwrap_or_default();
        // A full stop that made the message a sentence is no part of its last command.
        let commands = rest.trim_end_matches('.').lines().map_while(|line| line.strip_prefix(INDENT));
        let lines: Vec<_> = commands.map(str::to_owned).collect();
        Commands { afterword: rest.lines().skip(lines.len()).collect::<Vec<_>>().join(" "), lines }
    }
}

impl<T: Display + ?Sized> Instructions for T {}
