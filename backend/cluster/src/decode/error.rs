//! Why a file is not YAML or JSON that can be read, in words that never quote it.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error as YamlError, ExternalMessageSource};

pub(super) const MAX_DEPTH: usize = 128;
/// A parser holds all of one string, even of one that is passed over.
pub(super) const MAX_TEXT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct DecodeError {
    line: Option<u64>,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("it is not text in UTF-8, or in UTF-16 with a byte order mark")]
    NotText,
    #[error("it was copied with its Markdown fence: remove the lines with ```")]
    Fenced,
    #[error("it nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("its YAML aliases expand too far")]
    Aliases,
    #[error("it has a value, or a stretch without one, of more than {} MiB", MAX_TEXT_BYTES >> 20)]
    LongValue,
    #[error("a mapping has more keys than any object can")]
    ManyKeys,
    #[error("{0}")]
    Unread(String),
    #[error("a key appears twice; if outputs were joined, put a line with --- between them")]
    DuplicateKey,
    #[error("it ends too early, and may have been cut off")]
    CutOff,
    #[error("it is not valid {0}")]
    Syntax(&'static str),
    #[error("it is not valid YAML: {0}")]
    Yaml(String),
}

impl From<Cause> for DecodeError {
    fn from(cause: Cause) -> Self {
        Self { line: None, cause }
    }
}

impl DecodeError {
    pub(super) fn of_json(error: &serde_json::Error) -> Self {
        let cause = match error.to_string().starts_with("recursion limit") {
            true => Cause::TooDeep,
            false if error.is_eof() => Cause::CutOff,
            false => Cause::Syntax("JSON"),
        };
        Self { line: Some(error.line() as u64), cause }
    }

    /// For a document that has `lines_before` it in its file.
    pub(super) fn of_yaml(error: &YamlError, lines_before: u64) -> Self {
        let line = error.location().map(|location| location.line()).filter(|line| *line > 0);
        Self { line: line.map(|line| lines_before + line), cause: cause(error) }
    }

    /// A text that begins as JSON does, and is no YAML either, was meant to be JSON.
    pub(super) fn or_as_json(self, not_json: &serde_json::Error) -> Self {
        if matches!(self.cause, Cause::TooDeep | Cause::Aliases) { self } else { Self::of_json(not_json) }
    }
}

fn cause(error: &YamlError) -> Cause {
    match error {
        YamlError::AliasError { error, .. } => cause(error),
        YamlError::Budget { breach: BudgetBreach::Depth { .. }, .. } => Cause::TooDeep,
        YamlError::Budget { .. }
        | YamlError::AliasReplayLimitExceeded { .. }
        | YamlError::AliasExpansionLimitExceeded { .. }
        | YamlError::AliasReplayStackDepthExceeded { .. }
        | YamlError::RecursiveReferencesRequireWeakTypes { .. } => Cause::Aliases,
        YamlError::DuplicateMappingKey { .. } => Cause::DuplicateKey,
        YamlError::Eof { .. } => Cause::CutOff,
        YamlError::UnknownAnchor { .. } => Cause::Yaml("an alias has no anchor".to_owned()),
        YamlError::ExternalMessage { source, .. } => match source.as_ref() {
            ExternalMessageSource::Parser(scan) => match scan.kind() {
                ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
                // The parser's other messages are fixed texts.
                ErrorKind::Custom(_) | ErrorKind::UnexpectedCharacter { .. } => Cause::Syntax("YAML"),
                _ => Cause::Yaml(scan.info()),
            },
            _ => Cause::Syntax("YAML"),
        },
        _ => Cause::Syntax("YAML"),
    }
}
