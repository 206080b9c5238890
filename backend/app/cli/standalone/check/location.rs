//! Where in the files a result lies.

use std::fmt;

use serde::Serialize;
use unstick_cluster::Manifests;
use unstick_rules::Place;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl Location {
    pub fn of(manifests: &Manifests, place: &Place) -> Self {
        Self { file: manifests.all[place.manifest].file.display().to_string(), line: manifests.line_of(place) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
