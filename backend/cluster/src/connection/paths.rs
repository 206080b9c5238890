//! Request paths. Names come from clusters, so each is escaped and stays one segment.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unstick_rules::{ObjectRef, Subject};

use crate::error::Cause;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Default)]
pub(crate) struct Target {
    segments: Vec<String>,
    parameters: Vec<(&'static str, String)>,
}

impl Target {
    pub fn at(segments: &[&str]) -> Self {
        segments.iter().fold(Self::default(), |target, segment| target.join(segment))
    }

    pub fn api(api_version: &str) -> Self {
        match api_version.split_once('/') {
            Some((group, version)) => Self::at(&["apis", group, version]),
            None => Self::at(&["api", api_version]),
        }
    }

    pub fn collection(api_version: &str, namespace: Option<&str>, plural: &str) -> Self {
        match namespace {
            Some(namespace) => Self::api(api_version).join("namespaces").join(namespace).join(plural),
            None => Self::api(api_version).join(plural),
        }
    }

    pub fn join(mut self, segment: &str) -> Self {
        self.segments.push(segment.to_owned());
        self
    }

    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.parameters.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn is_dry_run(&self) -> bool {
        self.parameters.iter().any(|(name, _)| *name == "dryRun")
    }

    pub fn is_watch(&self) -> bool {
        self.parameters.iter().any(|(name, _)| *name == "watch")
    }

    pub fn uri(&self) -> Result<String, Cause> {
        let mut uri = String::new();
        for segment in &self.segments {
            if matches!(segment.as_str(), "" | "." | "..") || segment.contains('/') {
                return Err(Cause::Unusable(format!("\"{segment}\" is not a Kubernetes name")));
            }
            uri.push('/');
            uri.extend(utf8_percent_encode(segment, RESERVED));
        }
        for (position, (name, value)) in self.parameters.iter().enumerate() {
            uri.extend([if position == 0 { "?" } else { "&" }, name, "="]);
            uri.extend(utf8_percent_encode(value, RESERVED));
        }
        Ok(uri)
    }
}

pub(crate) fn describe(object: &ObjectRef) -> String {
    Subject { kind: object.kind.clone(), namespace: object.namespace.clone(), name: object.name.clone() }.to_string()
}
