//! Credentials that belong to this process: its user's kubeconfig, which may run programs and read files, or its pod's.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::error::KubeconfigError;
use super::file::{Chosen, Files, MAX_BYTES, text};
use super::rebuild::{self, CLUSTER_FILES, Context, PROGRAMS, USER_FILES};
use crate::decode;

/// `path`, or else the files in KUBECONFIG, or else ~/.kube/config.
pub(super) fn own_files(path: Option<&Path>) -> Result<Files, KubeconfigError> {
    let paths = path.map_or_else(usual_paths, |path| vec![path.to_owned()]);
    if paths.is_empty() {
        return Err(KubeconfigError::NotFound);
    }
    let mut files = Files::default();
    for path in paths {
        let mut file = Files::parse(&read(&path)?).map_err(|error| unreadable(&path, error))?;
        let folder = path.parent().unwrap_or(Path::new("."));
        file.0.iter_mut().for_each(|document| resolve_paths(document, folder));
        files.0.append(&mut file.0);
    }
    Ok(files)
}

/// The context's name and settings.
pub(crate) fn own_context(path: Option<&Path>, name: Option<&str>) -> Result<(String, kube::Config), KubeconfigError> {
    let mut chosen = own_files(path)?.choose(name)?;
    inline_files(&mut chosen.cluster, CLUSTER_FILES)?;
    inline_files(&mut chosen.user, USER_FILES)?;
    let mut context = rebuild::allowed_fields(&chosen)?;
    for field in PROGRAMS.into_iter().filter(|field| !chosen.user[field].is_null()) {
        context.user.insert(field.to_owned(), chosen.user[field].clone());
    }
    if context.user.contains_key("exec") {
        context.cluster.insert("extensions".to_owned(), chosen.cluster["extensions"].clone());
    }
    let config = context.client_config()?;
    // Plain HTTP is `kubectl proxy`, which adds the credentials itself.
    if !context.has_credentials() && config.cluster_url.scheme_str() != Some("http") {
        return Err(KubeconfigError::NoCredentials(context.name));
    }
    Ok((context.name, config))
}

pub(super) fn service_account() -> Result<Context, KubeconfigError> {
    let folder = Path::new("/var/run/secrets/kubernetes.io/serviceaccount");
    let variable = |name| env::var(name).map_err(|_| KubeconfigError::NotInPod);
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let server = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    rebuild::allowed_fields(&Chosen {
        context: "in-cluster".to_owned(),
        cluster: json!({ "server": server, "certificate-authority-data": STANDARD.encode(read(&folder.join("ca.crt"))?) }),
        user: json!({ "token": decode::text(&read(&folder.join("token"))?) }),
    })
}

fn usual_paths() -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => env::home_dir().iter().map(|home| home.join(".kube").join("config")).collect(),
    };
    paths.into_iter().filter(|path| path.exists()).collect()
}

fn unreadable(path: &Path, reason: impl ToString) -> KubeconfigError {
    KubeconfigError::Unreadable { path: path.to_owned(), reason: reason.to_string() }
}

/// Stops just past the limit, so that an endless file is refused too.
fn read(path: &Path) -> Result<Vec<u8>, KubeconfigError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| unreadable(path, error))
}

/// Paths are relative to the file that names them.
fn resolve_paths(document: &mut Value, folder: &Path) {
    for (what, fields) in [("cluster", CLUSTER_FILES), ("user", USER_FILES)] {
        let entries = document.get_mut(format!("{what}s")).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter_map(|entry| entry.get_mut(what)) {
            for (field, _) in fields {
                resolve(entry.get_mut(field), folder, |path| !path.is_empty());
            }
            resolve(entry.pointer_mut("/exec/command"), folder, |command| command.contains(std::path::is_separator));
        }
    }
}

fn resolve(value: Option<&mut Value>, folder: &Path, is_path: fn(&str) -> bool) {
    if let Some(Value::String(path)) = value
        && is_path(path)
    {
        *path = folder.join(&path).to_string_lossy().into_owned();
    }
}

fn inline_files(entry: &mut Value, fields: &[(&str, &str)]) -> Result<(), KubeconfigError> {
    for (field, inline) in fields {
        if let (Some(path), None) = (text(entry, field), text(entry, inline)) {
            let bytes = read(Path::new(path))?;
            entry[inline] =
                if *inline == "token" { decode::text(&bytes).into() } else { STANDARD.encode(bytes).into() };
        }
    }
    Ok(())
}
