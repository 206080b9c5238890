//! `unstick rbac`: manifests with exactly the permissions that the rules declare.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde_json::{Value, json};
use unstick_rules::{Permission, Side, to_yaml};

use super::{rule_files, terminal};

const ACCOUNT: &str = "unstick";
const TCA_NAMESPACE: &str = "tca-system";
const TCA_NOTE: &str =
    "On a cluster that has no namespace tca-system, add --without-tca: the Role there would be refused.";
const GROUP: &str = "rbac.authorization.k8s.io";
const SECRETS_WARNING: &str = "Warning: --secrets lets Unstick read every Secret of this cluster, since RBAC cannot \
    select by type. The kubeconfig Secrets make it an admin of every workload cluster, even without --fixes.";

#[derive(clap::Args)]
pub struct Options {
    /// The kind of cluster that the manifests are for
    #[arg(long, default_value = "management")]
    side: ClusterKind,
    /// Also allow the writes of approved fixes; without it nothing can be written
    #[arg(long)]
    fixes: bool,
    /// Also allow reading Secrets, through which a management cluster's workload clusters are reached
    #[arg(long)]
    secrets: bool,
    /// Leave out the Role in tca-system, which only clusters of Telco Cloud Automation have
    #[arg(long)]
    without_tca: bool,
    /// Also allow listing every kind of this API group, for a provider that has a group of its own; it repeats
    #[arg(long, value_name = "GROUP", value_parser = provider_group)]
    provider_group: Vec<String>,
    /// The namespace of the ServiceAccount; any other than the default must exist
    #[arg(short, long, value_name = "NAME", default_value = ACCOUNT, value_parser = namespace)]
    namespace: String,
    #[command(flatten)]
    rule_files: rule_files::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ClusterKind {
    Management,
    Workload,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_label = (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim_matches('-') == name;
    if is_label { Ok(name.to_owned()) } else { Err("use up to 63 lower-case letters, digits and inner hyphens") }
}

/// The dot keeps out `*` and the core group, which holds the Secrets.
fn provider_group(name: &str) -> Result<String, &'static str> {
    let is_domain = name.contains('.') && name.split('.').all(|label| namespace(label).is_ok());
    if is_domain { Ok(name.to_owned()) } else { Err("write an API group, such as rack.example.org") }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (side, name) = match options.side {
        ClusterKind::Management => (Side::Management, "unstick-management"),
        ClusterKind::Workload => (Side::Workload, "unstick-workload"),
    };
    ensure!(side == Side::Management || !options.secrets, "--secrets is for a management cluster only");
    ensure!(
        side == Side::Management || options.provider_group.is_empty(),
        "--provider-group is for a management cluster only"
    );
    let mut granted = options.rule_files.load()?.permissions(side, options.fixes);
    if side == Side::Management {
        granted.extend(unstick_cluster::watch::permissions());
    }
    granted.extend(options.provider_group.iter().map(|group| Permission {
        group: group.clone(),
        resource: "*".to_owned(),
        verbs: vec!["list".to_owned()],
        namespace: None,
        rules: Vec::new(),
    }));
    let mut text = format!("# Unstick, {}.\n", if options.fixes { "with approved fixes" } else { "read-only" });
    if options.without_tca {
        granted.retain(|permission| permission.namespace.as_deref() != Some(TCA_NAMESPACE));
    } else {
        terminal::note(TCA_NOTE);
        text += &terminal::wrap(TCA_NOTE, "# ", "# ");
    }
    if options.secrets {
        granted.push(unstick_cluster::secret_permission());
        terminal::note(SECRETS_WARNING);
        text += &terminal::wrap(SECRETS_WARNING, "# ", "# ");
    }
    for manifest in manifests(name, &options.namespace, &granted) {
        text += &format!("---\n{}", to_yaml(&manifest));
    }
    terminal::print(&text)
}

fn manifests(name: &str, own_namespace: &str, granted: &[Permission]) -> Vec<Value> {
    let mut by_namespace: BTreeMap<Option<&str>, Vec<&Permission>> = BTreeMap::new();
    for permission in granted {
        by_namespace.entry(permission.namespace.as_deref()).or_default().push(permission);
    }
    // `kubectl delete -f` would remove a namespace that is listed here, so no one else's is.
    let mut manifests = Vec::from_iter((own_namespace == ACCOUNT).then(|| object("v1", "Namespace", None, ACCOUNT)));
    manifests.push(object("v1", "ServiceAccount", Some(own_namespace), ACCOUNT));
    for (namespace, permissions) in by_namespace {
        let (api_version, kind) = (format!("{GROUP}/v1"), if namespace.is_some() { "Role" } else { "ClusterRole" });
        let mut role = object(&api_version, kind, namespace, name);
        role["rules"] = policy(&permissions);
        let mut binding = object(&api_version, &format!("{kind}Binding"), namespace, name);
        binding["roleRef"] = json!({ "apiGroup": GROUP, "kind": kind, "name": name });
        binding["subjects"] = json!([{ "kind": "ServiceAccount", "namespace": own_namespace, "name": ACCOUNT }]);
        manifests.extend([role, binding]);
    }
    manifests
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    let mut object = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name } });
    if let Some(namespace) = namespace {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

/// One rule for the resources of a group that share their verbs.
fn policy(permissions: &[&Permission]) -> Value {
    let mut resources: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for permission in permissions {
        resources.entry((&permission.group, &permission.verbs)).or_default().push(&permission.resource);
    }
    let rule = |((group, verbs), resources)| json!({ "apiGroups": [group], "resources": resources, "verbs": verbs });
    resources.into_iter().map(rule).collect()
}
