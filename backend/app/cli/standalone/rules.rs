//! `unstick rules`: the catalog, each rule's page, and the tests of users' rules.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};
use unstick_rules::{Registry, Rule};

use super::rule_files;
use super::terminal::{self, count, plain, wrap};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// The rule to explain
    id: Option<String>,
    /// How to print it
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    rule_files: rule_files::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run your own rules against their examples. It exits 1 if one fails, and 2 if a rule is refused
    Test {
        /// Files or folders of rules
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// Print the JSON Schema of a rule, for editors
    Schema,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Markdown,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    match &options.command {
        Some(Command::Test { paths }) => return test(&rule_files::load(paths)?),
        Some(Command::Schema) => terminal::print(&format!("{:#}\n", unstick_rules::rule_schema()))?,
        None => explain(options)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn explain(options: &Options) -> anyhow::Result<()> {
    let registry = options.rule_files.load()?;
    let rule = options.id.as_deref().map(|id| rule_files::find(&registry, id)).transpose()?;
    terminal::print(&match (options.output, rule) {
        (Format::Table, None) => table(&registry),
        (Format::Table, Some(rule)) => page(rule),
        (Format::Markdown, None) => registry.markdown(),
        (Format::Markdown, Some(rule)) => rule.markdown(),
        (Format::Json, None) => format!("{:#}\n", json!({ "rules": registry.rules().map(as_json).collect::<Value>() })),
        (Format::Json, Some(rule)) => format!("{:#}\n", as_json(rule)),
    })
}

fn test(registry: &Registry) -> anyhow::Result<ExitCode> {
    let (mut text, mut passed, mut failed) = (String::new(), 0, 0);
    for rule in registry.user_rules() {
        let results = rule.test();
        if results.is_empty() {
            text += &format!("none  {}: it compiles, and has no tests\n", rule.id());
        }
        for result in results {
            let name = plain(&format!("{}: {}", rule.id(), result.name));
            match result.failure {
                None => {
                    passed += 1;
                    text += &format!("ok    {name}\n");
                }
                Some(failure) => {
                    failed += 1;
                    let place = format!("{}, line {}: {failure}", rule.pack(), result.line);
                    text += &format!("FAIL  {name}\n{}", wrap(&place, "      ", "      "));
                }
            }
        }
    }
    let rules = count(registry.user_rules().count(), "rule");
    terminal::print(&format!("{text}\n{rules}: {} passed, {failed} failed.\n", count(passed, "test")))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn remedy(rule: Rule) -> &'static str {
    if rule.has_fix() { "fix" } else { "advice" }
}

fn table(registry: &Registry) -> String {
    let width = registry.rules().map(|rule| rule.id().len()).max().unwrap_or_default();
    let row = |[id, severity, grace, remedy, title]: [&str; 5]| {
        format!("{id:<width$}  {severity:<8}  {grace:<6}  {remedy:<6}  {}\n", plain(title))
    };
    let rows =
        registry.rules().map(|it| row([it.id(), it.severity().as_str(), &it.grace_in_words(), remedy(it), it.title()]));
    row(["RULE", "SEVERITY", "GRACE", "REMEDY", "FINDS"]) + &rows.collect::<String>()
}

fn page(rule: Rule) -> String {
    let (id, title, severity) = (rule.id(), plain(rule.title()), rule.severity());
    let mut page = format!("{id}: {title}\nSeverity: {severity}. Grace period: {}.\n", rule.grace_in_words());
    let access = [("Reads", rule.reads().join(", ")), ("Its fix needs", rule.writes().join(", "))];
    for (heading, text) in rule.sections().into_iter().chain(access).filter(|(_, text)| !text.is_empty()) {
        page += &format!("\n{heading}\n{}", wrap(&text, "  ", "  "));
    }
    page
}

fn as_json(rule: Rule) -> Value {
    json!({
        "id": rule.id(),
        "title": rule.title(),
        "severity": rule.severity(),
        "graceSeconds": rule.grace().as_secs(),
        "hasFix": rule.has_fix(),
        "manual": rule.manual(),
        "reads": rule.reads(),
        "writes": rule.writes(),
        "pack": rule.pack(),
    })
}
