//! Finds the file and line of each finding in a dump.

use std::path::PathBuf;

use unstick_cluster::Manifests;
use unstick_rules::{Manifest, Place, Subject};

use super::location::Location;
use super::report::Checked;

fn is_subject(manifest: &Manifest, subject: &Subject) -> bool {
    manifest.kind() == subject.kind
        && manifest.name() == subject.name
        && manifest.namespace().is_none_or(|own| Some(own) == subject.namespace.as_deref())
}

/// Archives, pipes and very large files cannot be read again, and give none.
pub fn find(paths: &[PathBuf], clusters: &mut [Checked]) {
    let subjects: Vec<Subject> = clusters.iter().flat_map(|it| &it.findings).map(|it| it.subject.clone()).collect();
    let wanted = |manifest: &Manifest| subjects.iter().any(|subject| is_subject(manifest, subject));
    let on_disk = paths.iter().filter(|path| !subjects.is_empty() && (path.is_file() || path.is_dir()));
    let sources: Vec<Manifests> =
        on_disk.filter_map(|path| Manifests::read_where(std::slice::from_ref(path), &wanted).ok()).collect();
    for checked in clusters {
        // Workload clusters can have objects of the same name.
        let folder = ["workloads", checked.cluster.namespace.as_deref().unwrap_or_default(), &checked.cluster.name];
        let is_in_own_folder = |manifest: &Manifest| {
            let parts: Vec<_> = manifest.file.iter().collect();
            parts.windows(folder.len()).any(|window| window.iter().zip(folder).all(|(part, own)| *part == own))
        };
        for finding in &checked.findings {
            let all = sources.iter().flat_map(|source| source.all.iter().enumerate().map(move |entry| (source, entry)));
            let copies = all.filter(|(_, (_, manifest))| is_subject(manifest, &finding.subject));
            if let Some((source, (manifest, _))) = copies.min_by_key(|(_, (_, manifest))| !is_in_own_folder(manifest)) {
                let location = Location::of(source, &Place { manifest, field: String::new() });
                checked.locations.insert(finding.key(), vec![location]);
            }
        }
    }
}
