//! The versions that a cluster may be set to, where its class or TKG lists them.

use unstick_graph::{Object, Selector};

use super::target::{Target, TargetVersion};
use crate::model::{Class, Cluster, RELEASE};
use crate::version::Version;
use crate::view::View;

/// One entry of a list of versions.
pub(super) struct Release {
    /// What a Cluster's version is set to.
    pub version: String,
    /// A TanzuKubernetesRelease's own version, which goes on after that of its Kubernetes.
    pub full_version: String,
    pub number: Version,
    /// Why it cannot be used, such as "is deactivated".
    pub obstacle: Option<String>,
}

/// A list that a Cluster's version must be on. It is never empty.
pub(super) struct Releases {
    /// Such as "the versions of ClusterClass default".
    pub title: String,
    /// Whether Cluster API compares the version letter by letter. TKG completes one that is cut short.
    pub is_exact: bool,
    /// The oldest first.
    pub all: Vec<Release>,
}

impl Releases {
    /// Every list that applies to the cluster, its class's first.
    pub fn of(view: &View, target: &Target) -> Vec<Self> {
        let class = target.class_for(view);
        let of_tkg = view.cluster.and_then(|cluster| Self::of_tkg(view, cluster, class));
        class.map(Self::of_class).into_iter().chain(of_tkg).filter(|list| !list.all.is_empty()).collect()
    }

    fn of_class(class: &Class) -> Self {
        let release = |version: &str| {
            let (number, version) = (Version::parse(version)?, version.to_owned());
            Some(Release { full_version: version.clone(), version, number, obstacle: None })
        };
        let all = class.kubernetes_versions().filter_map(release).collect();
        Self { title: format!("the versions of ClusterClass {}", class.meta.name), is_exact: true, all }
    }

    fn of_tkg(view: &View, cluster: &Cluster, class: Option<&Class>) -> Option<Self> {
        let selector = cluster.release_selector(class)?.parse::<Selector>().ok();
        let release = |object: &Object| {
            let TargetVersion { text, number } = TargetVersion::parse(&object.meta.name)?;
            let end = ["-tkg", "-vkr"].iter().filter_map(|suffix| text.find(suffix)).min().unwrap_or(text.len());
            let obstacle = obstacle(object, selector.as_ref());
            Some(Release { version: text[..end].to_owned(), full_version: text, number, obstacle })
        };
        let mut all: Vec<Release> = view.management.graph().all(&RELEASE).filter_map(release).collect();
        all.sort_by_key(|release| release.number);
        Some(Self { title: "the TanzuKubernetesReleases".to_owned(), is_exact: false, all })
    }

    /// Those that can be used, the oldest first.
    pub fn usable(&self) -> impl DoubleEndedIterator<Item = &Release> {
        self.all.iter().filter(|release| release.obstacle.is_none())
    }

    /// The usable release that a version stands for: itself, or else the newest.
    pub fn resolve(&self, version: &TargetVersion) -> Option<&Release> {
        let itself = self.usable().find(|release| release.full_version == version.text);
        itself.or_else(|| self.usable().rfind(|release| version.covers(&release.full_version)))
    }
}

/// Why TKG's resolver would pass a release over.
fn obstacle(release: &Object, selector: Option<&Selector>) -> Option<String> {
    let is_marked = |label: &str| release.meta.labels.contains_key(label);
    let is_not = |condition: &str| release.status.conditions.false_among(&[condition]).is_some();
    let obstacles = [
        (is_marked("incompatible") || is_not("Compatible"), "is not compatible with the management cluster"),
        (is_marked("deactivated"), "is deactivated"),
        (is_marked("invalid") || is_not("Valid"), "is not valid"),
        (is_not("Ready"), "is not ready"),
    ];
    let own = obstacles.iter().find(|(applies, _)| *applies).map(|(_, words)| (*words).to_owned());
    let unmatched = selector.filter(|selector| !selector.matches(&release.meta.labels));
    own.or_else(|| unmatched.map(|selector| format!("does not match the selector {selector}")))
}
