//! What `unstick snapshot` asked for and got. With it, an absent object is known to be absent.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use unstick_rules::graph::Fetch;
use unstick_rules::{ClusterRef, Coverage, Request};

use super::error::DumpError;
use crate::decode;

pub(super) const FILE_NAME: &str = "unstick-snapshot.json";
pub(super) const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format: u64,
    pub time: Timestamp,
    pub clusters: Vec<ClusterEntry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterEntry {
    pub cluster: ClusterRef,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<String>,
    /// Those that the snapshot was confined to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    pub requests: Vec<RequestEntry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RequestEntry {
    #[serde(deserialize_with = "of_either_format")]
    pub request: Fetch,
    pub coverage: Coverage,
    /// What discovery said of a group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<String>,
    /// Its path from the manifest's folder. An empty list has no file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// Format 1 names a kind without its group.
fn of_either_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Fetch, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Format2(Fetch),
        Format1(Request),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::Format2(fetch) => fetch,
        Written::Format1(request) => request.into(),
    })
}

impl Manifest {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, DumpError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let text = decode::text(bytes);
        let damaged = |error: serde_json::Error| match error.is_eof() {
            true => DumpError::unreadable(file, "it ends too early, and may have been cut off"),
            false => DumpError::unreadable(file, "it is damaged"),
        };
        match serde_json::from_str(&text).map_err(damaged)? {
            Versioned { format } if format > FORMAT => Err(DumpError::NewerFormat(format)),
            _ => serde_json::from_str(&text).map_err(damaged),
        }
    }
}
