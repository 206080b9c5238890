//! What rules read of a kubeadm configuration: its extra args, and texts with stripped escapes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use unstick_graph::{GroupKind, shortened};

use super::{Meta, Model, Source};
use crate::escapes::{has_residue, residues};

pub const KUBEADM_CONFIG: GroupKind = GroupKind::named("bootstrap.cluster.x-k8s.io", "KubeadmConfig");

/// A path repeats the keys above it, so without these bounds a small object could fill the memory.
const MOST_FIELDS_WITH_A_RESIDUE: usize = 10;
const MAX_PATH: usize = 120;

pub type Args = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub struct Kubeadm {
    /// Of a joining node, and of the first node where those do not set them.
    pub kubelet: Args,
    pub api_server: Args,
    pub controller_manager: Args,
    pub scheduler: Args,
    /// The names of kubeadm's own feature gates that it sets.
    pub feature_gates: Vec<String>,
    /// The first fields besides the kubelet's args that hold each stripped escape, with it. Their text may be secret.
    pub residues: Vec<(String, &'static str)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    init_configuration: Option<NodeConfig>,
    join_configuration: Option<NodeConfig>,
    cluster_configuration: Option<ClusterConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeConfig {
    node_registration: Option<Component>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterConfig {
    api_server: Option<Component>,
    controller_manager: Option<Component>,
    scheduler: Option<Component>,
    feature_gates: Option<BTreeMap<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Component {
    /// A map in v1beta1, and a list of names and values in v1beta2.
    #[serde(rename = "extraArgs", alias = "kubeletExtraArgs")]
    args: Value,
}

fn args(component: Option<Component>) -> Args {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match component.unwrap_or_default().args {
        Value::Object(args) => args.into_iter().map(|(name, value)| (name, text(&value))).collect(),
        Value::Array(args) => args.iter().map(|arg| (text(&arg["name"]), text(&arg["value"]))).collect(),
        _ => Args::new(),
    }
}

impl Kubeadm {
    pub(super) fn parse(json: Option<&RawValue>) -> serde_json::Result<Self> {
        let json = json.map_or("{}", RawValue::get);
        let config: Config = serde_json::from_str(json)?;
        let cluster = config.cluster_configuration.unwrap_or_default();
        let nodes = [config.init_configuration, config.join_configuration].into_iter().flatten();
        let mut kubeadm = Self {
            kubelet: nodes.flat_map(|node| args(node.node_registration)).collect(),
            api_server: args(cluster.api_server),
            controller_manager: args(cluster.controller_manager),
            scheduler: args(cluster.scheduler),
            feature_gates: cluster.feature_gates.unwrap_or_default().into_keys().collect(),
            residues: Vec::new(),
        };
        if json.contains("u00") {
            find_residues("", &serde_json::from_str(json)?, &mut kubeadm.residues);
            kubeadm.residues.sort();
        }
        Ok(kubeadm)
    }
}

/// The view of a KubeadmConfig, from which a MachinePool makes all its machines.
impl Model for Kubeadm {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        Self::parse(source.spec::<Option<Box<RawValue>>>()?.as_deref())
    }
}

fn find_residues(path: &str, value: &Value, found: &mut Vec<(String, &'static str)>) {
    let path = shortened(path, MAX_PATH);
    match value {
        Value::String(text) => {
            for residue in residues(text) {
                if found.iter().filter(|(_, own)| *own == residue).count() < MOST_FIELDS_WITH_A_RESIDUE {
                    found.push((path.clone(), residue));
                }
            }
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| find_residues(&format!("{path}[{index}]"), item, found));
        }
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| *name != "kubeletExtraArgs") {
                find_residues(format!("{path}.{name}").trim_start_matches('.'), field, found);
            }
        }
        _ => {}
    }
}

/// A KubeadmConfigTemplate.
#[derive(Debug)]
pub struct Template {
    pub meta: Meta,
    pub kubeadm: Kubeadm,
    /// The whole object, kept only where a corrected copy may be needed.
    pub whole: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Inner,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Inner {
    spec: Option<Box<RawValue>>,
}

impl Model for Template {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let spec: Spec = source.spec()?;
        let kubeadm = Kubeadm::parse(spec.template.spec.as_deref())?;
        let mut whole = None;
        if kubeadm.kubelet.values().any(|value| has_residue(value)) {
            let mut object: serde_json::Map<String, Value> = source.whole()?;
            object.insert("apiVersion".to_owned(), source.api_version.into());
            whole = Some(Value::Object(object));
        }
        Ok(Self { meta: source.meta(), kubeadm, whole })
    }
}
