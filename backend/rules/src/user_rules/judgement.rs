//! What a user's rule says of one object.

use jiff::Timestamp;
use serde_json::Value;
use unstick_graph::quotable;
use unstick_plan::Change;

use super::cel::{Failure, JsonMap, Meter, Variables};
use super::document::masked;
use super::patch;
use super::rule::UserRule;
use crate::finding::Evidence;

const MAX_SUMMARY: usize = 500;
const MAX_EVIDENCE_VALUE: usize = 1000;
const MASKED_BYTES_PER_UNIT: usize = 32;

/// A fault, as far as its rule could describe it.
pub struct Description {
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub since: Option<Timestamp>,
    /// The first expression that failed. The fault is there all the same.
    pub failure: Option<Failure>,
}

impl UserRule {
    pub(crate) fn finds_fault(&self, variables: &Variables, meter: &Meter) -> Result<bool, Failure> {
        self.when.is_true(variables, meter)
    }

    pub(crate) fn describe(&self, variables: &Variables, meter: &Meter) -> Description {
        let mut description =
            Description { summary: format!("{}.", self.title), evidence: Vec::new(), since: None, failure: None };
        let began = self.began(variables, meter).map(|since| description.since = since);
        let worded = self.word(variables, meter, &mut description);
        Description { failure: began.and(worded).err(), ..description }
    }

    fn began(&self, variables: &Variables, meter: &Meter) -> Result<Option<Timestamp>, Failure> {
        let Some(since) = &self.since else { return Ok(None) };
        since
            .text(variables, meter)?
            .map(|time| time.parse().map_err(|_| since.fails("the result is no time")))
            .transpose()
    }

    /// Whoever may see a finding may not see a cluster's credentials, so its words are made from masked objects.
    fn word(&self, variables: &Variables, meter: &Meter, description: &mut Description) -> Result<(), Failure> {
        let mask = |variable: &str, object: &JsonMap| {
            if !self.wording().any(|expression| expression.reads(variable)) {
                return Ok("{}".to_owned());
            }
            let cost = object.bytes() / MASKED_BYTES_PER_UNIT;
            meter.spend(cost as u64).map_err(|error| self.summary.fails(Failure::from(error)))?;
            Ok::<_, Failure>(masked(object.to_value().unwrap_or_default()).to_string())
        };
        let (object, cluster) = (mask("object", &variables.object)?, mask("cluster", &variables.cluster)?);
        let mut related = Vec::new();
        for (name, objects) in &variables.related {
            related.push((*name, objects.iter().map(|it| mask("related", it)).collect::<Result<Vec<_>, _>>()?));
        }
        let shown = Variables {
            object: JsonMap::masked(&object),
            cluster: JsonMap::masked(&cluster),
            related: related
                .iter()
                .map(|(name, all)| (*name, all.iter().map(|it| JsonMap::masked(it)).collect()))
                .collect(),
            now: variables.now,
        };
        let summary = self.summary.text(&shown, meter)?.unwrap_or_default();
        let words: Vec<&str> =
            summary.split(|it: char| it.is_whitespace() || it.is_control()).filter(|it| !it.is_empty()).collect();
        if !words.is_empty() {
            description.summary = quotable(&words.join(" "), MAX_SUMMARY);
        }
        for (source, value) in &self.evidence {
            let fact = |value: String| Evidence {
                source: source.clone(),
                value: quotable(&value, MAX_EVIDENCE_VALUE),
                highlight: None,
            };
            description.evidence.extend(value.text(&shown, meter)?.map(fact));
        }
        Ok(())
    }

    /// The changes that its fix makes to `object`, which is the object of `variables`; or why it makes none.
    pub(crate) fn changes(&self, object: &Value, variables: &Variables, meter: &Meter) -> Result<Vec<Change>, Failure> {
        let fix = self.fix.as_ref().ok_or_else(|| Failure("the rule has only advice".to_owned()))?;
        if let Some(only_if) = &fix.only_if
            && !only_if.is_true(variables, meter)?
        {
            return Err(Failure("the rule offers its fix only where fix.onlyIf is true".to_owned()));
        }
        patch::changes(object, &fix.patch.value(variables, meter)?).map_err(|reason| fix.patch.fails(reason))
    }

    /// What the object has yet to show of a cure, if anything.
    pub(crate) fn awaited(&self, variables: &Variables, meter: &Meter) -> Result<Option<&'static str>, Failure> {
        if self.finds_fault(variables, meter)? {
            return Ok(Some("the rule still finds the fault"));
        }
        let verify = self.fix.as_ref().and_then(|fix| fix.verify.as_ref());
        let is_verified = verify.map_or(Ok(true), |verify| verify.is_true(variables, meter))?;
        Ok((!is_verified).then_some("the rule's fix.verify is not true yet"))
    }
}
