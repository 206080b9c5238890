//! The Helm chart and the Compose file, as far as they can be tried without a container engine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use unstick_cluster::decode::documents;
use unstick_lab::{ClusterSpec, Fault, Lab, Version, tools};
use unstick_rules::{Permission, Side, permissions};

use super::{serve_after_mounting, succeeded};
use crate::fleet::COUNT;
use crate::harness::{Server, id};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn helm(arguments: &[&str]) -> String {
    let mut helm = Command::new(tools::find("helm", "kubernetes-helm"));
    succeeded(helm.args(arguments).current_dir(in_project("deploy/helm")).output().unwrap())
}

/// Each verb that some manifests grant, with its namespace, group and resource.
fn grants(manifests: &str) -> BTreeSet<String> {
    let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut grants = BTreeSet::new();
    for role in documents(manifests.as_bytes()).unwrap() {
        for rule in each(&role["rules"]) {
            for resource in each(&rule["resources"]) {
                let place = format!("{} {} {resource}", role["metadata"]["namespace"], rule["apiGroups"]);
                grants.extend(each(&rule["verbs"]).iter().map(|verb| format!("{place} {verb}")));
            }
        }
    }
    grants
}

#[test]
fn the_chart_grants_what_unstick_rbac_prints() {
    let entry = |it: &Permission| json!({ "namespace": it.namespace, "group": it.group, "resource": it.resource, "verbs": it.verbs });
    let lines = |with_fixes| {
        permissions(Side::Management, with_fixes)
            .iter()
            .chain(&unstick_cluster::watch::permissions())
            .map(|it| entry(it).to_string())
            .collect::<Vec<_>>()
            .join(",\n    ")
    };
    if std::env::var_os("UPDATE_CHART").is_some() {
        let (read_only, with_fixes, secrets) =
            (lines(false), lines(true), entry(&unstick_cluster::secret_permission()));
        let text = format!(
            "{{\n  \"readOnly\": [\n    {read_only}\n  ],\n  \"withFixes\": [\n    {with_fixes}\n  ],\n  \"secrets\": {secrets}\n}}\n"
        );
        std::fs::write(in_project("deploy/helm/unstick/files/permissions.json"), text).unwrap();
    }
    for (values, flags) in [
        ("rbac.fixes=false", ["rbac", "--without-tca"].as_slice()),
        ("rbac.fixes=true,rbac.tca=true", &["rbac", "--fixes"]),
        ("rbac.secrets=true", &["rbac", "--secrets", "--without-tca"]),
    ] {
        let printed = grants(&succeeded(Server::stopped(&[]).run(flags)));
        assert!(!printed.is_empty());
        let rendered = grants(&helm(&["template", "unstick", "./unstick", "--set", values]));
        assert_eq!(rendered, printed, "run this test with UPDATE_CHART=1");
    }
}

#[tokio::test]
async fn the_chart_installs_and_its_pod_registers_the_management_cluster() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
    let restricted = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
    lab.apply(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "ops", "labels": restricted } }))
        .await;
    let values = "rbac.fixes=true,rbac.secrets=true,keySecret=key,ingress.enabled=true,ingress.tlsSecret=tls,\
                  publicUrl=https://tools.example/unstick,clusterName=site";
    helm(&["lint", "--strict", "./unstick"]);
    helm(&["lint", "--strict", "./unstick", "--set", values]);
    let kubeconfig = lab.kubeconfig_file();
    helm(&[
        "install",
        "unstick",
        "./unstick",
        "-n",
        "ops",
        "--set",
        values,
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ]);

    let deployment = lab.request("GET", "/apis/apps/v1/namespaces/ops/deployments/unstick", None).await.unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let as_pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "unstick" }, "spec": pod });
    lab.request("POST", "/api/v1/namespaces/ops/pods?dryRun=All", Some(&as_pod)).await.unwrap();

    // The test plays kubelet: the container's variables, and the ServiceAccount's files.
    let mut server = Server::stopped(&[]);
    let account = lab.service_account_kubeconfig("ops", pod["serviceAccountName"].as_str().unwrap()).await;
    let account = documents(account.as_bytes()).unwrap().remove(0);
    let authority = account["clusters"][0]["cluster"]["certificate-authority-data"].as_str().unwrap();
    std::fs::write(server.folder().join("ca.crt"), STANDARD.decode(authority).unwrap()).unwrap();
    std::fs::write(server.folder().join("token"), account["users"][0]["user"]["token"].as_str().unwrap()).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let variables = pod["containers"][0]["env"].as_array().unwrap().iter();
    server.env.extend(variables.map(|variable| (text(&variable["name"]), text(&variable["value"]))));
    let port = lab.port().to_string();
    for (name, value) in [
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", &port),
        ("UNSTICK_KEY_FILE", "key"),
        ("UNSTICK_FIX_POLL_INTERVAL", "100ms"),
    ] {
        server.env.push((name.to_owned(), value.to_owned()));
    }
    let script = "mount -t tmpfs none /var/run; mkdir -p /var/run/secrets/kubernetes.io/serviceaccount; \
                  cp ca.crt token /var/run/secrets/kubernetes.io/serviceaccount";
    let Some(command) = serve_after_mounting(&server, script) else { return };
    server.launch(command).await;
    server.url.push_str("/unstick");

    let scans = server.until("/scans", |scans| scans["items"][0]["state"] == "done").await;
    assert_eq!(scans["items"][0]["blindSpots"], json!([]));
    let finding = id(&server.finding(COUNT).await);
    let fix = server.post(&format!("/findings/{finding}/remediations"), json!({})).await.expect(201);
    let path = format!("/remediations/{}", id(&fix));
    server.post(&format!("{path}/approve"), json!({ "planHash": fix["planHash"] })).await.expect(202);
    server.until(&path, |fix| fix["state"] == "verified").await;

    server.env.push(("UNSTICK_REGISTER_SELF_READ_ONLY".to_owned(), "true".to_owned()));
    server.launch(serve_after_mounting(&server, script).unwrap()).await;
    server.url.push_str("/unstick");
    let sites = server.until("/clusters?q=site", |sites| sites["items"][0]["readOnly"] == true).await;
    assert_eq!(sites["items"].as_array().unwrap().len(), 1);
}

#[test]
fn the_chart_mounts_a_ca_and_leaves_the_user_to_openshift() {
    let pod = |flags: &[&str]| {
        let rendered =
            helm(&[&["template", "unstick", "./unstick", "-s", "templates/deployment.yaml"], flags].concat());
        documents(rendered.as_bytes()).unwrap().remove(0)["spec"]["template"]["spec"].take()
    };
    assert_eq!(pod(&[])["securityContext"]["runAsUser"], 65532);
    for flags in [["--api-versions", "security.openshift.io/v1"], ["--set", "openShift=true"]] {
        let context = pod(&flags)["securityContext"].take();
        assert!(["runAsUser", "runAsGroup", "fsGroup"].iter().all(|id| context[id].is_null()), "{context}");
        assert_eq!(context["runAsNonRoot"], true);
    }
    let pod = pod(&["--set", "caConfigMap=authorities"]);
    let named =
        |list: &Value, name: &str| list.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone();
    let container = &pod["containers"][0];
    assert_eq!(named(&pod["volumes"], "ca")["configMap"]["name"], "authorities");
    assert_eq!(named(&container["env"], "SSL_CERT_DIR")["value"], named(&container["volumeMounts"], "ca")["mountPath"]);
}

#[test]
fn the_compose_file_keeps_its_data_on_a_volume() {
    let mut compose = Command::new(tools::find("docker-compose", "docker-compose"));
    let output = compose.args(["config", "--format", "json"]).current_dir(in_project("")).output().unwrap();
    let config: Value = serde_json::from_str(&succeeded(output)).unwrap();
    let service = &config["services"]["unstick"];
    let volume = service["volumes"][0]["target"].as_str().unwrap();
    let dockerfile = std::fs::read_to_string(in_project("Dockerfile")).unwrap();
    assert!(dockerfile.contains(&format!("UNSTICK_DATA_DIR={volume}/")), "the data folder is not under {volume}");
    assert_eq!(service["read_only"], true);
    assert!(service["healthcheck"]["test"].to_string().contains("/readyz"));
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = succeeded(Server::stopped(&[]).run(&["completions", shell]));
        assert!(script.contains("upgrade-to") && script.contains("restore"), "{shell}");
    }
}
