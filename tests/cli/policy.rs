//! `unstick policy`, enforced by a real API server.

use std::path::Path;

use serde_json::{Value, json};
use unstick_lab::{Lab, StandIn, Version, eventually, tools};

use crate::support::{Desk, Run, assert_says};

const STOCK_CLASS: &str = "tkg-vsphere-default-v1.2.0";

/// A management cluster that has only Unstick's policies, so that whatever is refused is refused by them.
struct Guarded {
    lab: Lab,
    desk: Desk,
}

impl Guarded {
    async fn start(lab: Lab) -> Self {
        lab.hold(StandIn::All).await;
        let guarded = Self { desk: Desk::with_kubeconfig(&lab.kubeconfig()), lab };
        guarded.kubectl("create namespace policed").exits(0);
        guarded
            .kubectl("create clusterrolebinding all --clusterrole cluster-admin --group system:serviceaccounts")
            .exits(0);
        guarded.kubectl("delete validatingwebhookconfigurations --all").exits(0);
        guarded
    }

    fn kubectl(&self, arguments: &str) -> Run {
        Run::of(self.desk.command(tools::kubectl()).args(arguments.split_whitespace()))
    }

    fn write(&self, object: &Value, arguments: &str) -> Run {
        self.desk.write("object.json", object.to_string());
        self.kubectl(&format!("{arguments} --validate=false -f object.json"))
    }

    fn try_out(&self, object: &Value) -> Run {
        self.write(object, "create --dry-run=server")
    }

    /// Returns once `is_in_force` holds for the fault of the policy that is printed last.
    async fn install(&self, flags: &str, is_in_force: impl Fn(&Run) -> bool) {
        let arguments = format!("policy --class-version {} {flags}", self.lab.version());
        self.desk.write("policies.yaml", self.desk.run(&arguments).exits(0).stdout);
        self.kubectl("apply --server-side -f policies.yaml").exits(0);
        let probe = self.cluster(STOCK_CLASS, "v1.28.7", json!([kubelet_args("eviction-hard", "a<1")]), json!({}));
        eventually("the policies", || async { is_in_force(&self.try_out(&probe)).then_some(()) }).await;
    }

    /// The next test gets this API server, which takes a second to forget a policy.
    async fn restore(self) {
        self.kubectl("delete -f policies.yaml").exits(0);
        let probe = self.cluster(STOCK_CLASS, "v1.28.7", json!([worker_count()]), json!({}));
        eventually("no policy", || async { self.try_out(&probe).stderr.is_empty().then_some(()) }).await;
    }

    fn object(&self, group: &str, kind: &str, spec: Value) -> Value {
        let api_version = format!("{group}cluster.x-k8s.io/{}", self.lab.version());
        json!({ "apiVersion": api_version, "kind": kind, "metadata": { "namespace": "policed", "name": "shop" }, "spec": spec })
    }

    /// With the pool `md-0`, which gets the fields of `pool`.
    fn cluster(&self, class: &str, version: &str, variables: Value, mut pool: Value) -> Value {
        (pool["name"], pool["class"]) = ("md-0".into(), "tkg-worker".into());
        let mut topology =
            json!({ "version": version, "variables": variables, "workers": { "machineDeployments": [pool] } });
        match self.lab.version() {
            Version::V1beta1 => topology["class"] = class.into(),
            Version::V1beta2 => topology["classRef"] = json!({ "name": class }),
        }
        self.object("", "Cluster", json!({ "topology": topology }))
    }

    fn args(&self, name: &str, value: &str) -> Value {
        match self.lab.version() {
            Version::V1beta1 => json!({ name: value }),
            Version::V1beta2 => json!([{ "name": name, "value": value }]),
        }
    }

    fn joining(&self, name: &str, value: &str) -> Value {
        json!({ "joinConfiguration": { "nodeRegistration": { "kubeletExtraArgs": self.args(name, value) } } })
    }

    fn control_plane(&self, version: &str, kubeadm: Value) -> Value {
        self.object("controlplane.", "KubeadmControlPlane", json!({ "version": version, "kubeadmConfigSpec": kubeadm }))
    }

    async fn add_class(&self, name: &str, worker: Value) {
        let definitions = json!([{ "from": "inline", "schema": { "openAPIV3Schema": worker } }]);
        let mut class = self.object("", "ClusterClass", json!({}));
        class["metadata"]["name"] = name.into();
        class["status"] = json!({ "variables": [{ "name": "worker", "definitions": definitions }] });
        self.lab.put(class).await;
    }

    /// Each faulty manifest, what its refusal says, and its healthy twin.
    fn twins(&self) -> Vec<(Value, &'static str, Value)> {
        let stock = |variables, pool| self.cluster(STOCK_CLASS, "v1.28.7+vmware.1", variables, pool);
        let of_class = |class, variable| self.cluster(class, "v1.28.7", json!([variable]), json!({}));
        let overriding = |variable| json!({ "variables": { "overrides": [variable] } });
        let template = |value| {
            let spec = json!({ "template": { "spec": self.joining("eviction-hard", value) } });
            self.object("bootstrap.", "KubeadmConfigTemplate", spec)
        };
        let labelled = |key: &str, mut pool: Value| {
            pool["metadata"] = json!({ "labels": { key: "db" } });
            pool
        };
        let node_labels = |value| json!({ "name": "nodePoolLabels", "value": [{ "key": "tier", "value": value }] });
        let at_version =
            |version| self.cluster("own", version, json!([]), overriding(kubelet_args("container-runtime", "remote")));
        let cloud = json!({ "clusterConfiguration": { "apiServer": { "extraArgs": self.args("cloud-provider", "external") } } });
        let sized = json!({ "name": "worker", "value": { "machine": { "numCPUs": 2 } } });
        let threshold = kubelet_args("eviction-hard", "memory.available<500Mi");
        vec![
            (
                stock(json!([worker_count()]), json!({})),
                "spec.topology.variables. Take count out",
                stock(json!([sized]), json!({})),
            ),
            (
                stock(json!([]), overriding(worker_count())),
                "overrides of pool md-0",
                stock(json!([]), overriding(sized)),
            ),
            (of_class("without-count", worker_count()), "does not declare", of_class("with-count", worker_count())),
            (
                stock(json!([threshold]), json!({})),
                "eviction-hard of pool md-0",
                stock(json!([threshold]), overriding(kubelet_args("max-pods", "50"))),
            ),
            (
                of_class(STOCK_CLASS, threshold.clone()),
                "TKG 2.5.3 or later",
                of_class("tkg-vsphere-default-v1.2.0-shop", threshold.clone()),
            ),
            (
                stock(json!([]), overriding(threshold.clone())),
                "will corrupt",
                annotated(stock(json!([]), overriding(threshold)), "TKGVERSION", "v2.5.3"),
            ),
            (template("memory.availableu003c500Mi"), "Write < in place of u003c", template("memory.available<500Mi")),
            (
                self.control_plane("v1.28.7", self.joining("eviction-soft", "memory.availableu003c1Gi")),
                "eviction-soft holds an escape",
                self.control_plane("v1.28.7", self.joining("eviction-soft", "memory.available<1Gi")),
            ),
            (
                stock(json!([node_labels("db")]), labelled("tier", overriding(node_labels("web")))),
                "The label tier of pool md-0",
                stock(json!([node_labels("db")]), labelled("tier", json!({}))),
            ),
            (
                stock(json!([]), labelled("example.org/tier", json!({}))),
                "nodePoolLabels",
                stock(json!([]), labelled("node.cluster.x-k8s.io/tier", json!({}))),
            ),
            (
                annotated(
                    stock(json!([]), labelled("tier", json!({}))),
                    "unstick.io/silence",
                    "pool-labels-not-on-nodes:zone",
                ),
                "will not reach its Nodes",
                annotated(
                    stock(json!([]), labelled("tier", json!({}))),
                    "unstick.io/silence",
                    "a, pool-labels-not-on-nodes:tier",
                ),
            ),
            (at_version("v1.27.1"), "1.27 removed kubelet --container-runtime", at_version("v1.26.8")),
            (
                self.control_plane("v1.33.0", cloud.clone()),
                "kube-apiserver --cloud-provider, which is set in spec.kubeadmConfigSpec. Leave the flag out",
                self.control_plane("v1.32.9", cloud),
            ),
        ]
    }
}

fn worker_count() -> Value {
    json!({ "name": "worker", "value": { "count": 3 } })
}

fn kubelet_args(name: &str, value: &str) -> Value {
    json!({ "name": "workerKubeletExtraArgs", "value": { name: value } })
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"] = json!({ key: value });
    object
}

fn is_refused(run: &Run) -> bool {
    run.code == Some(1) && run.stderr.contains("denied request")
}

async fn refuses_each_fault_and_accepts_its_twin(version: Version) -> Guarded {
    let guarded = Guarded::start(Lab::start(version).await).await;
    guarded.add_class("with-count", json!({ "properties": { "count": { "type": "integer" } } })).await;
    guarded.add_class("without-count", json!({ "properties": { "machine": { "type": "object" } } })).await;
    guarded.install("--deny --check-account ci/deployer", is_refused).await;
    for (faulty, message, healthy) in guarded.twins() {
        let refusal = eventually(message, || async { Some(guarded.try_out(&faulty)).filter(is_refused) }).await;
        assert_says(refusal.stderr, &["ValidatingAdmissionPolicy 'unstick-", message]);
        assert_eq!(guarded.try_out(&healthy).exits(0).stderr, "");
    }
    guarded
}

#[tokio::test]
async fn on_v1beta2_a_fault_is_refused_and_its_twin_accepted() {
    refuses_each_fault_and_accepts_its_twin(Version::V1beta2).await.restore().await;
}

#[tokio::test]
async fn only_a_persons_new_fault_is_refused_or_warned_of() {
    let guarded = refuses_each_fault_and_accepts_its_twin(Version::V1beta1).await;
    let pool = json!({ "metadata": { "labels": { "tier": "db" } } });
    let variables =
        json!([worker_count(), { "name": "workerKubeletExtraArgs", "value": { "a": "b<c", "log-dir": "/" } }]);
    let mut faulty = guarded.cluster(STOCK_CLASS, "v1.28.7", variables, pool);

    assert!(is_refused(&guarded.write(&faulty, "create --as system:serviceaccount:ci:deployer")));
    guarded.write(&faulty, "create --dry-run=server --field-manager clusterctl").exits(0);
    guarded.write(&faulty, "create --as system:serviceaccount:tkg-system:any-controller").exits(0);

    faulty["spec"]["topology"]["version"] = "v1.29.4".into();
    faulty["spec"]["topology"]["workers"]["machineDeployments"][0]["replicas"] = 5.into();
    assert_eq!(guarded.write(&faulty, "replace").exits(0).stderr, "");

    let label = json!({ "op": "add", "path": "/spec/topology/workers/machineDeployments/0/metadata/labels/zone", "value": "a" });
    let patch = format!("patch cluster shop -n policed --dry-run=server --type json -p {}", json!([label]));
    assert_says(
        guarded.kubectl(&patch).exits(1).stderr,
        &["The label zone of pool md-0 will not reach its Nodes. Add"],
    );
    guarded.kubectl(&format!("{patch} --field-manager unstick")).exits(0);

    guarded.kubectl("delete cluster shop -n policed").exits(0);
    guarded.install("", |run| run.code == Some(0)).await;
    assert_says(guarded.try_out(&faulty).exits(0).stderr, &["Warning", "worker.count", "--log-dir", "The label tier"]);
    guarded.restore().await;
}

#[test]
fn flags_are_checked_and_a_mended_tkg_needs_no_policy_against_its_fault() {
    let desk = Desk::new();
    let guards_args = |flags: &str| desk.run(&format!("policy {flags}")).exits(0).stdout.contains("will corrupt");
    assert!(guards_args("") && guards_args("--tkg-version v2.5.1"));
    assert!(!guards_args("--tkg-version 2.5.3") && !guards_args("--tkg-version 2.3.0"));
    desk.run("policy --tkg-version new").refuses(&["\"new\" is not a version of TKG"]);
    desk.run("policy --check-account deployer").refuses(&["write a service account"]);
}

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn shared_data_every_healthy_recorded_cluster_is_accepted_under_the_upstream_crds() {
    for version in [Version::V1beta1, Version::V1beta2] {
        let guarded = Guarded::start(Lab::with_real_crds(version).await).await;
        guarded.install("--deny", is_refused).await;
        let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../shared/data/recorded/{version}"));
        for folder in recorded.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let dump =
                unstick_cluster::decode::documents(&std::fs::read(folder.join("management.yaml")).unwrap()).unwrap();
            let objects =
                dump.iter().flat_map(|it| it["items"].as_array().map_or(std::slice::from_ref(it), |items| items));
            let mut refusals = String::new();
            // Classes first, as a Cluster's policies may read them.
            for kind in ["ClusterClass", "Cluster"] {
                for mut object in objects.clone().filter(|object| object["kind"] == kind).cloned() {
                    let kept = ["name", "labels", "annotations"];
                    object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
                    object["metadata"]["namespace"] = "policed".into();
                    // A stored Cluster may have a pool with empty metadata, which v1beta2's CRD refuses in a new one.
                    let pools = object.pointer_mut("/spec/topology/workers/machineDeployments");
                    for pool in pools.and_then(Value::as_array_mut).into_iter().flatten() {
                        pool.as_object_mut().unwrap().retain(|field, value| field != "metadata" || *value != json!({}));
                    }
                    match kind {
                        "Cluster" => refusals += &guarded.try_out(&object).stderr,
                        _ => guarded.lab.put(object).await,
                    }
                }
            }
            let expected = match folder.file_name().unwrap().to_str().unwrap() {
                "worker-count" => "unstick-legacy-worker-count",
                "kubelet-args" | "upgrade-stalled" => "unstick-kubelet-args-escaped",
                "pool-labels" => "unstick-pool-labels-not-on-nodes",
                _ => "",
            };
            assert!(
                refusals.contains(expected) && refusals.is_empty() == expected.is_empty(),
                "{folder:?}: {refusals}"
            );
        }
        guarded.restore().await;
    }
}
