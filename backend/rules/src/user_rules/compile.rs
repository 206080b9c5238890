//! From the text of a file to its rules, or to the line of its first mistake.

use jiff::SignedDuration;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};
use sha2::{Digest, Sha256};
use unstick_graph::{GroupKind, shortened};
use unstick_plan::Side;

use super::cel::{Expression, with_room_on_stack};
use super::format::{Document, Fix, ManualPage, Match, Related, Spec, Text};
use super::rule::{Relation, Selection, UserFix, UserRule};
use crate::kind::{Kind, KindInfo};

/// The most that one file or pack of rules may hold.
pub const MAX_PACK_BYTES: usize = 1 << 20;
const MAX_RULES: usize = 500;
const MAX_RELATIONS: usize = 8;
const MAX_EVIDENCE: usize = 10;
const MAX_TITLE: usize = 200;
const MAX_GRACE: SignedDuration = SignedDuration::from_hours(365 * 24);

/// Why a file of rules is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {cause}", .line.map(|line| format!(", line {line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct RuleError {
    /// The file or the pack.
    pub file: String,
    /// Counted from 1. There is none for a mistake of the whole file.
    pub line: Option<u64>,
    /// What is wrong there.
    pub cause: String,
}

/// A line, and what is wrong on it.
struct Mistake(u64, String);

fn ensure(is_right: bool, at: &Text, cause: impl FnOnce() -> String) -> Result<(), Mistake> {
    if is_right { Ok(()) } else { Err(Mistake(at.referenced.line(), cause())) }
}

/// The rules of one file. `is_built_in` tells the ids that Unstick has taken.
pub fn compile(file: &str, text: &str, is_built_in: fn(&str) -> bool) -> Result<Vec<UserRule>, RuleError> {
    let compile = || {
        let documents = documents(text)?;
        let is_here = |id: &str| documents.iter().any(|document| document.metadata.name.value == id);
        for Document { metadata, spec, .. } in &documents {
            let id = &metadata.name;
            ensure(!is_built_in(&id.value), id, || format!("{} is the id of a built-in rule", id.value))?;
            for other in spec.explains.iter().chain(&spec.explained_by) {
                let is_known = other.value != id.value && (is_built_in(&other.value) || is_here(&other.value));
                ensure(is_known, other, || format!("{} is no built-in rule, and no other of this file", other.value))?;
            }
        }
        let named = |document: Document| {
            let id = shortened(&document.metadata.name.value, 70);
            rule(file, document).map_err(|Mistake(line, cause)| Mistake(line, format!("rule {id}: {cause}")))
        };
        documents.into_iter().map(named).collect::<Result<Vec<_>, _>>()
    };
    with_room_on_stack(compile).map_err(|Mistake(line, cause)| RuleError {
        file: file.to_owned(),
        line: Some(line).filter(|line| *line > 0),
        cause: shortened(&cause, 500),
    })
}

fn documents(text: &str) -> Result<Vec<Document>, Mistake> {
    let refusal = |cause: &str| Err(Mistake(0, cause.to_owned()));
    if text.len() > MAX_PACK_BYTES {
        return refusal(&format!("it is larger than {} MiB", MAX_PACK_BYTES >> 20));
    }
    if text.contains('\0') {
        return refusal("it is not text in UTF-8, or in UTF-16 with a byte order mark");
    }
    if text.trim_start().starts_with("```") {
        return refusal("it was copied with its Markdown fence: remove the lines with ```");
    }
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let documents: Vec<Option<Document>> =
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
            let line = error.location().map_or(0, |location| location.line());
            Mistake(line, UserMessageFormatter.format_message(&error).into_owned())
        })?;
    match documents.into_iter().flatten().collect::<Vec<_>>() {
        all if all.len() > MAX_RULES => refusal(&format!("it holds more than {MAX_RULES} rules")),
        all => Ok(all),
    }
}

fn rule(file: &str, Document { api_version, kind, metadata, spec }: Document) -> Result<UserRule, Mistake> {
    ensure(api_version.value == "unstick.io/v1", &api_version, || "apiVersion must be unstick.io/v1".to_owned())?;
    ensure(kind.value == "Rule", &kind, || "kind must be Rule".to_owned())?;
    let id = metadata.name;
    ensure(is_name(&id.value) && id.value.len() <= 63, &id, || {
        "the name must be up to 63 lower-case letters, digits, and inner hyphens or dots".to_owned()
    })?;
    ensure(spec.related.len() <= MAX_RELATIONS, &id, || format!("it has more than {MAX_RELATIONS} related kinds"))?;
    ensure(spec.evidence.len() <= MAX_EVIDENCE, &id, || format!("it has more than {MAX_EVIDENCE} pieces of evidence"))?;
    let subjects = selection(&spec.subjects, Side::Management)?;
    let relations = spec.related.iter().map(|(name, related)| relation(name, related, subjects.side));
    let relations: Vec<Relation> = relations.collect::<Result<_, _>>()?;
    let names: Vec<&str> = spec.related.keys().map(String::as_str).collect();
    for example in &spec.tests {
        let is_known = example.related.keys().all(|name| spec.related.contains_key(name));
        ensure(is_known, &example.name, || "a test has related objects that spec.related does not name".to_owned())?;
    }
    let evidence = spec.evidence.iter().map(|it| Ok((it.source.clone(), expression("evidence", &it.value, &names)?)));
    let advice = spec.advice.as_deref().unwrap_or("The rule's author has given no advice.").trim().to_owned();
    let ids = |ids: &[Text]| ids.iter().map(|id| id.value.clone()).collect();
    let when = spec.when.value.split_whitespace().collect::<Vec<_>>().join(" ");
    let digest = digest(&spec, &subjects, &relations);
    let rule = UserRule {
        pack: file.to_owned(),
        line: id.referenced.line(),
        revision: revision(&spec, &digest),
        digest,
        title: title(&spec.title)?,
        severity: spec.severity,
        grace: spec.grace.as_ref().map(grace).transpose()?.unwrap_or_default(),
        manual: manual(&spec, &when, &advice),
        explains: ids(&spec.explains),
        explained_by: ids(&spec.explained_by),
        when: condition("when", &spec.when, &names)?,
        since: spec.since.as_ref().map(|since| expression("since", since, &names)).transpose()?,
        summary: expression("summary", &spec.summary, &names)?,
        evidence: evidence.collect::<Result<_, Mistake>>()?,
        fix: spec.fix.as_ref().map(|it| fix(it, &names)).transpose()?,
        examples: spec.tests,
        id: id.value,
        advice,
        subjects,
        relations,
        condition: when,
        reads_cluster: false,
    };
    let reads_cluster = rule.expressions().any(|expression| expression.reads("cluster"));
    Ok(UserRule { reads_cluster, ..rule })
}

fn is_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    !name.is_empty() && name.len() <= 253 && name.bytes().all(is_allowed) && name.trim_matches(['-', '.']) == name
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn title(text: &Text) -> Result<String, Mistake> {
    let title = text.value.trim().trim_end_matches('.');
    let is_line = (1..=MAX_TITLE).contains(&title.chars().count()) && !title.contains(char::is_control);
    ensure(is_line, text, || format!("a title must be one line of up to {MAX_TITLE} characters"))?;
    Ok(title.to_owned())
}

fn grace(text: &Text) -> Result<SignedDuration, Mistake> {
    let grace = if text.value == "0" { Some(SignedDuration::ZERO) } else { text.value.parse().ok() };
    let refusal =
        || Mistake(text.referenced.line(), "grace must be like 90s, 10m or 48h, and at most a year".to_owned());
    grace.filter(|grace| (SignedDuration::ZERO..=MAX_GRACE).contains(grace)).ok_or_else(refusal)
}

fn expression(field: &'static str, source: &Text, relations: &[&str]) -> Result<Expression, Mistake> {
    Expression::compile(field, &source.value, relations).map_err(|(line, cause)| {
        Mistake(source.referenced.line() + line, format!("`{field}` does not compile: {cause}"))
    })
}

fn condition(field: &'static str, source: &Text, relations: &[&str]) -> Result<Expression, Mistake> {
    let condition = expression(field, source, relations)?;
    ensure(!condition.is_never_boolean(), source, || format!("`{field}` must be true or false"))?;
    Ok(condition)
}

fn fix(fix: &Fix, relations: &[&str]) -> Result<UserFix, Mistake> {
    let optional = |field, source: &Option<Text>| source.as_ref().map(|it| condition(field, it, relations)).transpose();
    Ok(UserFix {
        title: title(&fix.title)?,
        impact: fix.impact.as_deref().unwrap_or_default().trim().to_owned(),
        replaces_nodes: fix.replaces_nodes.unwrap_or(true),
        only_if: optional("fix.onlyIf", &fix.only_if)?,
        patch: expression("fix.patch", &fix.patch, relations)?,
        verify: optional("fix.verify", &fix.verify)?,
    })
}

fn relation(name: &str, related: &Related, subject_side: Side) -> Result<Relation, Mistake> {
    let Related { side, api_group, kind, resource, namespace, via } = related;
    ensure(is_identifier(name), kind, || "the name of an entry of `related` must be letters and digits".to_owned())?;
    let (api_group, resource, namespace) = (api_group.clone(), resource.clone(), namespace.clone());
    let objects = selection(&Match { side: *side, api_group, kind: kind.clone(), resource, namespace }, subject_side)?;
    Ok(Relation { name: name.to_owned(), via: *via, objects })
}

fn selection(written: &Match, default_side: Side) -> Result<Selection, Mistake> {
    let (at, group, name) = (&written.kind, written.api_group.as_str(), written.kind.value.as_str());
    ensure(group.is_empty() || is_name(group) && group != "v1", at, || {
        "apiGroup must be a group without a version, such as cluster.x-k8s.io; leave it out for the core group"
            .to_owned()
    })?;
    ensure(is_identifier(name) && name.starts_with(char::is_uppercase), at, || {
        "kind must be spelt as the objects spell it, such as MachineDeployment".to_owned()
    })?;
    let are_names = written.resource.iter().chain(&written.namespace).all(|name| is_name(name));
    ensure(are_names, at, || "resource and namespace must be names in lower case".to_owned())?;
    let kind = GroupKind::new(group, name);
    let known = Kind::matching(&kind).map(Kind::info);
    let plural =
        known.map(|known| known.plural.to_owned()).or(written.resource.clone()).unwrap_or_else(|| plural(name));
    ensure(!group.is_empty() || plural != "secrets", at, || "no rule can read a Secret".to_owned())?;
    // No API server has a misspelt kind, so the rule would call every cluster healthy.
    let is_meant = |it: &&KindInfo| {
        let is_alike = it.kind.eq_ignore_ascii_case(name) || it.plural.eq_ignore_ascii_case(name);
        is_alike && (group.is_empty() || it.group == group || it.group.ends_with(&format!(".{group}")))
    };
    if let Some(meant) = Kind::ALL.iter().map(|it| it.info()).find(is_meant).filter(|_| known.is_none()) {
        return Err(Mistake(
            at.referenced.line(),
            format!("write kind {} with apiGroup \"{}\"", meant.kind, meant.group),
        ));
    }
    Ok(Selection { side: written.side.unwrap_or(default_side), kind, namespace: written.namespace.clone(), plural })
}

/// The plural that nearly every kind has.
fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| kind.ends_with(ending)) => kind + "es",
        _ => kind + "s",
    }
}

/// The page, with what the rule itself says in place of what its author left out.
fn manual(spec: &Spec, when: &str, advice: &str) -> ManualPage {
    let or = |written: &str, default: &str| if written.trim().is_empty() { default } else { written.trim() }.to_owned();
    ManualPage {
        cause: or(&spec.manual.cause, ""),
        detection: or(&spec.manual.detection, &format!("Any {} for which `{when}` is true.", spec.subjects.kind.value)),
        not_this_fault: or(&spec.manual.not_this_fault, ""),
        remedy: or(&spec.manual.remedy, advice),
    }
}

/// Stored plans hold it, so it is made of the rule's own words and of nothing that a release could change.
fn digest(spec: &Spec, subjects: &Selection, relations: &[Relation]) -> String {
    let selection = |it: &Selection| serde_json::json!([it.side, it.kind.group, it.kind.kind, it.namespace]);
    let relation = |it: &Relation| serde_json::json!([it.name, format!("{:?}", it.via), selection(&it.objects)]);
    let text = |source: &Option<Text>| source.as_ref().map(|source| source.value.clone());
    let fix = spec.fix.as_ref().map(|it| (&it.patch.value, text(&it.only_if), text(&it.verify), it.replaces_nodes));
    let relations: Vec<_> = relations.iter().map(relation).collect();
    let substance = serde_json::json!([selection(subjects), relations, spec.when.value, fix]);
    format!("{:x}", Sha256::digest(substance.to_string()))
}

fn revision(spec: &Spec, digest: &str) -> String {
    let texts = [&spec.title, &spec.summary].into_iter().chain(&spec.grace).chain(&spec.since);
    let texts = texts.chain(spec.evidence.iter().map(|it| &it.value)).chain(spec.fix.iter().map(|fix| &fix.title));
    let texts: Vec<&String> = texts.map(|text| &text.value).collect();
    let impact = spec.fix.as_ref().map(|fix| &fix.impact);
    format!("{:x}", Sha256::digest(serde_json::json!([digest, texts, spec.severity, spec.advice, impact]).to_string()))
}
