//! What judges each cluster of a check: its rules, their settings, and the target of an upgrade.

use jiff::Timestamp;
use unstick_cluster::{Scan, ScopedScan};
use unstick_rules::{Context, Registry, Settings, Snapshot, Target, UpgradeProgress, UpgradeStatus};

use super::files::read_file;
use super::options::Options;
use super::report::Checked;
use super::selection::Selection;
use super::settings::SettingsFile;

const MAX_CLASS_MIB: u64 = 16;

pub struct Judge {
    pub registry: Registry,
    pub settings: SettingsFile,
    /// As the file has them. `--rule` must not hide a fault from a verdict.
    verdict_settings: SettingsFile,
    target: Option<Target>,
    counts_machines: bool,
}

impl Judge {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let registry = options.rule_files.load()?;
        let settings = options.settings.as_deref().map(|path| SettingsFile::read(path, &registry));
        let mut settings = settings.transpose()?.unwrap_or_default();
        let verdict_settings = settings.clone();
        settings.limit_to(&options.selection.rules, &registry)?;
        let class = options.target_class.as_ref().map(|path| {
            let bytes = read_file(path, MAX_CLASS_MIB)?;
            anyhow::Ok(unstick_cluster::cluster_class(&path.to_string_lossy(), &bytes)?)
        });
        let target = match (options.upgrade_to.as_deref(), class.transpose()?) {
            (None, None) => None,
            (version, class) => Some(Target::new(version, class.as_deref())?),
        };
        Ok(Self { registry, settings, verdict_settings, target, counts_machines: options.watch })
    }

    /// What every scan of a check reads, the first and those of `--watch`.
    pub fn scope(&self, scan: Scan, selection: &Selection) -> ScopedScan {
        scan.within(selection.namespaces.clone()).with_rules(&self.registry)
    }

    /// The rules whose data a scan reads. A verdict needs that of all.
    pub fn to_fetch(&self) -> Settings {
        if self.target.is_some() { Settings::default() } else { self.settings.to_fetch() }
    }

    pub fn check(&self, snapshot: &Snapshot, identity: Option<String>, now: Timestamp) -> Checked {
        let context = Context::new(now, self.settings.of(&snapshot.cluster));
        let report = unstick_rules::diagnose(snapshot, &context);
        // A management cluster is upgraded through its own Cluster, if it has one.
        let upgradable = snapshot.cluster.namespace.is_some() || !report.overview.is_management;
        let target = self.target.as_ref().filter(|_| upgradable);
        let context = Context { settings: self.verdict_settings.of(&snapshot.cluster), ..context };
        let preflight = target.map(|target| unstick_rules::preflight(snapshot, &context, target));
        // Not `report`, which `--rule` may have narrowed.
        let status =
            |target| UpgradeStatus::of(snapshot, &context, &unstick_rules::diagnose(snapshot, &context), target);
        let upgrade = target.filter(|target| target.version().is_some()).map(status);
        let mut checked = Checked::new(report, preflight, identity);
        checked.upgrade = upgrade;
        checked.progress = self.counts_machines.then(|| UpgradeProgress::of(snapshot));
        checked
    }
}
