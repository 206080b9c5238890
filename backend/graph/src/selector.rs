//! Label selectors, in the syntax of `kubectl -l`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::meta::Labels;

const LONGEST_SELECTOR: usize = 4096;
const LONGEST_NAME: usize = 63;
const LONGEST_PREFIX: usize = 253;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$"));
static PREFIX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"));
static PRESENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(!?)\s*([^\s!=<>()]+)$"));
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^\s!=<>()]+)\s*(==|=|!=|<|>)\s*(\S*)$"));
static SET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^\s!=<>()]+)\s+(in|notin)\s*\(([^()]*)\)$"));

/// Why a text is no label selector, label key or label value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LabelError {
    /// A selector is over the limit.
    #[error("a label selector may have at most {LONGEST_SELECTOR} characters")]
    TooLong,
    /// What stands between two commas is no requirement.
    #[error(
        "{0:?} is not part of a label selector: write key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
    )]
    Syntax(String),
    /// Kubernetes would refuse this key.
    #[error(
        "{0:?} is not a label key: write an optional domain and a slash, then up to {LONGEST_NAME} letters, digits, \
         '-', '_' or '.', with a letter or digit at each end"
    )]
    Key(String),
    /// Kubernetes would refuse this value.
    #[error(
        "{0:?} is not a label value: write up to {LONGEST_NAME} letters, digits, '-', '_' or '.', with a letter or \
         digit at each end"
    )]
    Value(String),
    /// `<` or `>` stands before something else than an integer.
    #[error("{0:?} is not an integer, which < and > need")]
    Number(String),
}

/// Refuses a label that Kubernetes would refuse.
pub fn validate_label(key: &str, value: &str) -> Result<(), LabelError> {
    valid_key(key).and(valid_value(value)).map(drop)
}

fn is_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME && NAME.is_match(text)
}

fn valid_key(key: &str) -> Result<String, LabelError> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => prefix.len() <= LONGEST_PREFIX && PREFIX.is_match(prefix) && is_name(name),
        None => is_name(key),
    };
    if is_valid { Ok(key.to_owned()) } else { Err(LabelError::Key(key.to_owned())) }
}

fn valid_value(value: &str) -> Result<String, LabelError> {
    if value.is_empty() || is_name(value) { Ok(value.to_owned()) } else { Err(LabelError::Value(value.to_owned())) }
}

/// A label selector in Kubernetes' syntax, such as `region=west,tier in (edge,far-edge)`. An empty one matches all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String, example = "region=west")]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Test {
    Exists,
    DoesNotExist,
    In(Vec<String>),
    NotIn(Vec<String>),
    LessThan(i64),
    GreaterThan(i64),
}

impl Selector {
    /// Whether these labels meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.test.accepts(labels.get(&requirement.key)))
    }

    /// Whether it has no requirement, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has all the requirements of `wider`, and so can never match what that does not.
    pub fn narrows(&self, wider: &Self) -> bool {
        wider.0.iter().all(|requirement| self.0.contains(requirement))
    }

    /// The label keys that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }
}

impl Test {
    fn accepts(&self, value: Option<&String>) -> bool {
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
            Self::In(values) => value.is_some_and(|value| values.contains(value)),
            Self::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Self::LessThan(bound) => number().is_some_and(|number| number < *bound),
            Self::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
        }
    }
}

impl FromStr for Requirement {
    type Err = LabelError;

    fn from_str(term: &str) -> Result<Self, LabelError> {
        let term = term.trim();
        if let Some((_, [not, key])) = PRESENCE.captures(term).map(|parts| parts.extract()) {
            let test = if not.is_empty() { Test::Exists } else { Test::DoesNotExist };
            return Ok(Self { key: valid_key(key)?, test });
        }
        let parts = COMPARISON.captures(term).or_else(|| SET.captures(term));
        let (_, [key, operator, operand]) = parts.ok_or_else(|| LabelError::Syntax(term.to_owned()))?.extract();
        let values = || operand.split(',').map(|value| valid_value(value.trim())).collect::<Result<_, _>>();
        let number = || operand.parse().map_err(|_| LabelError::Number(operand.to_owned()));
        let test = match operator {
            "<" => Test::LessThan(number()?),
            ">" => Test::GreaterThan(number()?),
            "!=" | "notin" => Test::NotIn(values()?),
            _ => Test::In(values()?),
        };
        Ok(Self { key: valid_key(key)?, test })
    }
}

impl FromStr for Selector {
    type Err = LabelError;

    fn from_str(text: &str) -> Result<Self, LabelError> {
        if text.len() > LONGEST_SELECTOR {
            return Err(LabelError::TooLong);
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_parentheses = false;
        let terms = text.split(|letter| {
            is_in_parentheses = letter == '(' || is_in_parentheses && letter != ')';
            letter == ',' && !is_in_parentheses
        });
        terms.map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.test {
            Test::Exists => write!(out, "{key}"),
            Test::DoesNotExist => write!(out, "!{key}"),
            Test::In(values) if values.len() == 1 => write!(out, "{key}={}", values[0]),
            Test::NotIn(values) if values.len() == 1 => write!(out, "{key}!={}", values[0]),
            Test::In(values) => write!(out, "{key} in ({})", values.join(",")),
            Test::NotIn(values) => write!(out, "{key} notin ({})", values.join(",")),
            Test::LessThan(bound) => write!(out, "{key}<{bound}"),
            Test::GreaterThan(bound) => write!(out, "{key}>{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}

impl TryFrom<String> for Selector {
    type Error = LabelError;

    fn try_from(text: String) -> Result<Self, LabelError> {
        text.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}
