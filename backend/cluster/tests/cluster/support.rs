//! Samples, and short ways to say what came of them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use tempfile::TempDir;
use unstick_cluster::{Connection, Dump, DumpError, Kubeconfig, Limits};
use unstick_rules::{ClusterReport, Context, Settings, Snapshot};

pub const MANAGEMENT: &str = include_str!("../site/management.yaml");
pub const WORKLOAD: &str = include_str!("../site/workloads/retail/shop/objects.yaml");
pub const LOG: &str = include_str!("../site/workloads/retail/shop/logs/tca-system/nodeconfig-daemon-7xk2p/daemon.log");
pub const WORKLOAD_PATH: &str = "workloads/retail/shop/objects.yaml";
pub const LOG_PATH: &str = "workloads/retail/shop/logs/tca-system/nodeconfig-daemon-7xk2p/daemon.log";

/// Long enough for a loaded machine.
pub const PATIENT: Duration = Duration::from_secs(120);

pub fn limits() -> Limits {
    Limits::new(PATIENT, 4)
}

pub fn connect(kubeconfig: &str) -> Connection {
    connect_within(kubeconfig, &limits())
}

pub fn connect_within(kubeconfig: &str, limits: &Limits) -> Connection {
    Connection::open(&Kubeconfig::parse(kubeconfig.as_bytes(), None).unwrap(), limits).unwrap()
}

/// The text as editors and shells save it.
pub fn encodings(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes).collect();
    [
        ("CRLF", crlf.clone().into_bytes()),
        ("UTF-8 with BOM", format!("\u{feff}{text}").into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("CR", text.replace('\n', "\r").into_bytes()),
    ]
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

pub fn report(snapshot: &Snapshot, now: Timestamp) -> ClusterReport {
    unstick_rules::evaluate(snapshot, &Context::new(now, Settings::default()))
}

/// A dump's files by path.
#[derive(Clone, Default)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    /// The sample in `tests/site`: one cluster with two faults.
    pub fn site() -> Self {
        Self::default().with("management.yaml", MANAGEMENT).with(WORKLOAD_PATH, WORKLOAD).with(LOG_PATH, LOG)
    }

    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.0.insert(path.to_owned(), content.as_ref().to_vec());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        self.0.remove(path).unwrap();
        self
    }

    pub fn folder(&self) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in &self.0 {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        folder
    }

    pub fn read(&self) -> Result<Dump, DumpError> {
        read(self.folder().path())
    }

    pub fn tar(&self, prefix: &str) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, format!("{prefix}{path}"), content.as_slice()).unwrap();
        }
        archive.into_inner().unwrap()
    }
}

pub fn read(path: &Path) -> Result<Dump, DumpError> {
    Dump::read(&[path.to_owned()])
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn reports(dump: &Dump) -> Vec<ClusterReport> {
    dump.snapshots().map(|snapshot| report(&snapshot, dump.time().unwrap_or_default())).collect()
}

pub fn found(reports: &[ClusterReport]) -> Vec<&str> {
    let mut rules: Vec<_> = reports.iter().flat_map(|report| &report.findings).map(|it| it.rule.as_str()).collect();
    rules.sort_unstable();
    rules
}

pub fn blind_spots(reports: &[ClusterReport]) -> String {
    reports.iter().flat_map(|report| &report.blind_spots).map(|spot| format!("{}\n", spot.reason)).collect()
}
