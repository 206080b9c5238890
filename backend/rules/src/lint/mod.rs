//! Faults that manifests show before they are applied. They have no status, no UIDs and no defaults.

mod cluster;
mod files;
mod kubeadm;
mod placeholders;
mod references;
mod referred_flags;
mod results;
mod surroundings;
mod user_rules;

pub use self::files::Manifest;
pub use self::results::{LintResult, ManifestResults, Place};
pub use self::surroundings::Surroundings;

use self::files::Files;
use self::results::Results;
use crate::model::MACHINE_POOL;
use crate::{ClusterRef, Kind, Settings};

/// What is wrong with each manifest, in the same order. `settings` gives those of a cluster.
pub fn lint(
    manifests: &[Manifest],
    surroundings: &Surroundings,
    settings: impl Fn(&ClusterRef) -> Settings,
) -> Vec<ManifestResults> {
    let files = Files::new(manifests);
    let links = references::Links::new(&files);
    let judge = |(index, manifest): (usize, &Manifest)| {
        let mut results = Results::new(index);
        let kind = Kind::matching(&manifest.group_kind()).filter(|kind| JUDGED.contains(kind));
        match kind {
            Some(kind) if Kind::of(manifest.api_version(), manifest.kind()).is_none() => {
                results.blind(format!("A {kind} is read only in v1beta1 and v1beta2."), &[], "apiVersion");
            }
            Some(Kind::Cluster) => {
                cluster::check(&files, surroundings, &mut results);
                referred_flags::of_class(&files, &mut results);
            }
            Some(kind) => kubeadm::check(&files, &links, kind, &mut results),
            None if manifest.group_kind() == MACHINE_POOL => referred_flags::of_machine_pool(&files, &mut results),
            None => {}
        }
        links.check(&files, surroundings, &mut results);
        let (cluster, cluster_manifest) = links.cluster_of(&files, index);
        results.finish(&settings(&cluster), cluster, cluster_manifest)
    };
    let mut all: Vec<ManifestResults> = manifests.iter().enumerate().map(judge).collect();
    if let Some((registry, now)) = &surroundings.user_rules {
        let objects: Vec<_> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
        for linted in registry.lint(&objects, *now) {
            let (manifest, own) = (&manifests[linted.index], &mut all[linted.index]);
            own.results.extend(user_rules::result(linted, manifest, &own.cluster, &settings(&own.cluster)));
        }
    }
    all
}

/// The kinds whose fields are judged. Of the others, only the references are.
const JUDGED: [Kind; 4] =
    [Kind::Cluster, Kind::KubeadmControlPlane, Kind::MachineDeployment, Kind::KubeadmConfigTemplate];
