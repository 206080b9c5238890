//! One cluster as the stand-ins build it, grown to real size and ready to be copied under other names.

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Member;
use crate::infra::pki;
use crate::objects::{CLUSTER_NAME, Json, Objects, POOL_NAME, native};
use crate::standins::{Controls, Scope};
use crate::{Class, ClusterSpec, Fault, Pool, Version, scenario};

const NAMESPACE: &str = "@namespace@";
const NAME: &str = "@name@";
/// Ends every UID.
const SERIAL: &str = "@serial@";

/// Bytes of JSON, as Cluster API's controllers write these kinds under TKG's class.
fn real_size(kind: &str, version: Version) -> usize {
    match kind {
        "ClusterClass" => 79_000,
        "Cluster" => version.pick(4_700, 7_500),
        "KubeadmControlPlane" => version.pick(6_100, 6_600),
        "Machine" => version.pick(2_200, 3_400),
        "MachineDeployment" => version.pick(2_000, 3_400),
        "MachineSet" => version.pick(2_400, 3_500),
        "KubeadmConfig" => 2_900,
        "KubeadmConfigTemplate" => 1_700,
        "VSphereMachine" => 1_400,
        "Node" => 1_600,
        _ => 0,
    }
}

pub struct Exemplar {
    pub fault: Option<Fault>,
    pub nodes: Vec<Value>,
    /// JSON arrays, with the placeholders above.
    cluster: String,
    class: String,
}

impl Exemplar {
    pub fn new(version: Version, fault: Option<Fault>) -> Self {
        let spec = ClusterSpec::new(NAMESPACE, NAME).with_class(Class::External).control_plane_replicas(3);
        let spec =
            fault.into_iter().fold(spec.pool(Pool::new("md-0", 4)).pool(Pool::new("md-1", 3)), ClusterSpec::fault);
        let (mut management, mut workload) = (Objects::default(), Objects::default());
        let mut scope = Scope {
            version,
            now: Timestamp::now(),
            namespace: NAMESPACE,
            name: NAME,
            management: &mut management,
            workload: &mut workload,
            controls: &mut Controls::default(),
            kubelet_port: 0,
        };
        scenario::build(&mut scope, &spec);
        let mut nodes = share_nodes(&mut scope);
        add_secrets(&mut scope);
        let mut objects: Vec<_> = management.iter().map(|(_, object)| object.clone()).collect();
        objects.iter_mut().chain(&mut nodes).for_each(|object| grow(object, version));
        objects.iter_mut().for_each(mark_uids);
        let (cluster, class): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|object| object.label(CLUSTER_NAME).is_some());
        Self { fault, nodes, cluster: Value::from(cluster).to_string(), class: Value::from(class).to_string() }
    }

    pub fn cluster(&self, member: &Member, serial: usize) -> Vec<Value> {
        copy(&self.cluster, member, serial)
    }

    /// The class and its templates, which a namespace has once.
    pub fn class(&self, member: &Member, serial: usize) -> Vec<Value> {
        copy(&self.class, member, serial)
    }
}

fn copy(text: &str, member: &Member, serial: usize) -> Vec<Value> {
    let text = text.replace(NAMESPACE, &member.namespace).replace(NAME, &member.name);
    serde_json::from_str(&text.replace(SERIAL, &format!("{serial:012x}"))).expect("names need no escaping")
}

/// Gives the Nodes names and provider IDs that are the same in every exemplar, and points the Machines at them.
fn share_nodes(scope: &mut Scope) -> Vec<Value> {
    let mut machines = scope.own_where("Machine", |machine| machine["status"]["nodeRef"].is_object());
    machines.sort_by_key(|machine| machine.label(POOL_NAME).map(str::to_owned));
    let mut nodes = Vec::new();
    for (index, mut machine) in machines.into_iter().enumerate() {
        let (name, provider_id) = (format!("node-{index}"), format!("vsphere://00000000-0000-4000-8000-{index:012}"));
        let mut node = scope.workload.get("Node", "", machine.name()).expect("a joined machine has a Node").clone();
        let mut host = scope.get("VSphereMachine", machine.name()).expect("a machine has a VSphereMachine");
        node.unset("/metadata", "annotations");
        node.set("/metadata/name", name.as_str());
        node.slot("/metadata/labels")["kubernetes.io/hostname"] = name.as_str().into();
        machine.set("/status/nodeRef/name", name);
        [&mut node, &mut machine, &mut host]
            .into_iter()
            .for_each(|it| it.set("/spec/providerID", provider_id.as_str()));
        scope.management.insert(machine);
        scope.management.insert(host);
        nodes.push(node);
    }
    nodes
}

/// Cluster API gives a cluster's keys and each machine's bootstrap data the same type and label as its kubeconfig.
fn add_secrets(scope: &mut Scope) {
    let keys = ["ca", "etcd", "proxy", "sa"].map(|purpose| (format!("{NAME}-{purpose}"), "tls.key"));
    let bootstrap = scope.own("Machine").into_iter().map(|machine| (machine.name().to_owned(), "value"));
    for (name, key) in bootstrap.chain(keys) {
        let content = json!({
            "metadata": { "labels": { CLUSTER_NAME: NAME } },
            "type": "cluster.x-k8s.io/secret",
            "data": { key: pki::base64(key_material(&name)) },
        });
        scope.management.insert(native("Secret", NAMESPACE, &name, scope.now, &content));
    }
}

/// 3 KB that compress as badly as the PEM of real keys does.
fn key_material(seed: &str) -> String {
    pki::base64(Vec::from_iter((0..70).flat_map(|block| Sha256::digest(format!("{seed} {block}")))))
}

/// A class gains variables and patches, as a real one has. Other kinds gain managed fields.
fn grow(object: &mut Value, version: Version) {
    let size = real_size(object.text("/kind"), version);
    for number in 0.. {
        if object.to_string().len() >= size {
            break;
        }
        if object["kind"] == "ClusterClass" {
            add_setting(object, &format!("setting{number}"));
        } else {
            let owned = json!({ ".": {}, "f:name": {}, "f:value": {} });
            object.set(&format!("/metadata/managedFields/0/fieldsV1/f:spec/f:field{number}"), owned);
        }
    }
}

fn add_setting(class: &mut Value, name: &str) {
    let fields =
        Value::from_iter((0..8).map(|field| (format!("field{field}"), json!({ "type": "string", "default": "" }))));
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": fields } });
    let definition = json!({ "from": "inline", "required": false, "schema": schema });
    class.push("/status/variables", json!({ "name": name, "definitions": [definition] }));
    class.push("/spec/variables", json!({ "name": name, "required": false, "schema": schema }));
    let selector = json!({
        "apiVersion": "controlplane.cluster.x-k8s.io/v1beta1",
        "kind": "KubeadmControlPlaneTemplate",
        "matchResources": { "controlPlane": true },
    });
    let template = format!("path: /etc/{name}\ncontent: {{{{ .{name}.field0 }}}}\n").repeat(8);
    let add = json!({ "op": "add", "path": "/spec/template/spec/kubeadmConfigSpec/files/-", "valueFrom": { "template": template } });
    let definitions = json!([{ "selector": selector, "jsonPatches": [add] }]);
    class.push(
        "/spec/patches",
        json!({ "name": name, "enabledIf": format!("{{{{ .{name} }}}}"), "definitions": definitions }),
    );
}

fn mark_uids(value: &mut Value) {
    if let Some(Value::String(uid)) = value.get_mut("uid") {
        *uid = format!("{uid:.24}{SERIAL}");
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(mark_uids),
        Value::Object(fields) => fields.values_mut().for_each(mark_uids),
        _ => {}
    }
}
