//! What a cluster is to be upgraded to.

use std::fmt;
use std::sync::Arc;

use unstick_graph::{LabelPool, Object};

use crate::Kind;
use crate::model::{Class, Model, SharedJson, Source};
use crate::version::Version;
use crate::view::View;

/// What a cluster is to be upgraded to: a Kubernetes version, a coming ClusterClass, or both.
#[derive(Clone, Debug)]
pub struct Target {
    pub(super) version: Option<TargetVersion>,
    pub(super) class: Option<Arc<Class>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("{0:?} is not a Kubernetes version such as v1.29.6")]
    Version(String),
    #[error("the target class cannot be used: {0}")]
    Class(String),
}

impl Target {
    pub fn new(version: Option<&str>, class_json: Option<&str>) -> Result<Self, TargetError> {
        let version =
            version.map(|text| TargetVersion::parse(text).ok_or_else(|| TargetError::Version(text.to_owned())));
        let class = class_json.map(|json| read_class(json).map(Arc::new).map_err(TargetError::Class));
        Ok(Self { version: version.transpose()?, class: class.transpose()? })
    }

    /// The Kubernetes version as it was given, with a `v` in front.
    pub fn version(&self) -> Option<&str> {
        self.version.as_ref().map(|version| version.text.as_str())
    }

    /// Whether `version` is its Kubernetes version, or a later one.
    pub(crate) fn is_reached_by(&self, version: &str) -> bool {
        self.version.as_ref().is_some_and(|own| own.is_reached_by(version))
    }

    /// The class that the Cluster will have: the coming one, or else its own.
    pub(super) fn class_for<'a>(&'a self, view: &View<'a>) -> Option<&'a Class> {
        self.class.as_deref().or(view.class())
    }
}

/// A version as people name it. `v1.29` stands for any patch, and `v1.29.6` for any build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TargetVersion {
    pub text: String,
    /// Its patch is 0 where it names none.
    pub number: Version,
}

impl TargetVersion {
    pub fn parse(text: &str) -> Option<Self> {
        // A TanzuKubernetesRelease's name has `---` for the `+` of its version.
        let text = text.trim().replacen("---", "+", 1);
        let is_plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".+-".contains(letter));
        let number = Version::parse(&text).filter(|_| is_plain && text.len() <= 256)?;
        Some(Self { text: format!("v{}", text.trim_start_matches('v')), number })
    }

    pub fn names_patch(&self) -> bool {
        self.text.split(['+', '-']).next().is_some_and(|numbers| numbers.matches('.').count() == 2)
    }

    /// Whether `version` is this one, or one of those that it stands for.
    pub fn covers(&self, version: &str) -> bool {
        let rest = version.trim_start_matches('v').strip_prefix(self.text.trim_start_matches('v'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+', '-']))
    }

    /// Whether a cluster that is on `version` has no change to make. A release's version is longer than a cluster's.
    pub fn is(&self, version: &str) -> bool {
        let is_its_release = |own: Self| own.text.contains('+') && own.covers(&self.text);
        self.covers(version) || Self::parse(version).is_some_and(is_its_release)
    }

    /// Whether `version` is this one or a later one.
    pub fn is_reached_by(&self, version: &str) -> bool {
        self.is(version)
            || Version::parse(version).is_some_and(|own| own > self.number)
            || self.is_earlier_build(version)
    }

    /// Whether it differs from `version` only by a lower number in its build, as `+vmware.1` does from `+vmware.2`.
    pub fn is_earlier_build(&self, version: &str) -> bool {
        let builds = self.text.split_once('+').zip(version.split_once('+'));
        let Some(((_, own), (_, other))) = builds.filter(|_| Version::parse(version) == Some(self.number)) else {
            return false;
        };
        let differing = own.split(['.', '-']).zip(other.split(['.', '-'])).find(|(own, other)| own != other);
        let numbers = differing.and_then(|(own, other)| own.parse::<u64>().ok().zip(other.parse::<u64>().ok()));
        numbers.is_some_and(|(own, other)| own < other)
    }
}

impl fmt::Display for TargetVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn read_class(json: &str) -> Result<Class, String> {
    let object: serde_json::Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let kind = Kind::ClusterClass;
    if Kind::of(api_version, object["kind"].as_str().unwrap_or_default()) != Some(kind) {
        return Err("it is not a ClusterClass of cluster.x-k8s.io/v1beta1 or v1beta2".to_owned());
    }
    let read = Object::read(kind.open(), api_version, json, Some(true), &mut LabelPool::default());
    let (object, body) = read.map_err(|error| error.to_string())?;
    let source =
        &mut Source { object: &object, body, api_version, json, shared: &mut SharedJson::default(), happened: None };
    let class = Class::read(source).map_err(|error| error.to_string())?;
    if !class.knows_all_variables() {
        return Err("its variables come from an extension, and are only in its status. Export it with `kubectl get \
                    clusterclass NAME -o yaml` from a management cluster that has it"
            .to_owned());
    }
    Ok(class)
}
