use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use unstick_rules::graph::GroupKind;
use unstick_rules::{Action, Kind, for_snapshot, redact, redact_log, redact_text};

use crate::cases::core_faults::{THRESHOLD, set_thresholds};
use crate::cases::platform::certificate;
use crate::site::{CLASS, Site, in_both, push};

const SECRET: &str = "hunter2";
const ESCAPED: &str = "kubelet-args-escaped";

fn add_kubeconfig(site: &mut Site, year: i32) {
    let client = BASE64_STANDARD.encode(certificate(year));
    let kubeconfig = format!("users:\n- user:\n    client-certificate-data: {client}\n    client-key-data: {SECRET}\n");
    let secret = json!({ "type": "cluster.x-k8s.io/secret", "data": { "value": BASE64_STANDARD.encode(kubeconfig) } });
    site.add_to_management("v1", "Secret", "edge/shop-kubeconfig", secret);
}

fn plant(site: &mut Site) {
    set_thresholds(site, true);
    site.set_override(
        "md-0",
        "workerKubeletExtraArgs",
        json!({ "eviction-hard": THRESHOLD, "registry-token": SECRET }),
    );
    site.set_variable("proxy", json!({ "login": SECRET }));
    site.set_variable("apiServerExtraArgs", json!({ "oidc-issuer-url": format!("https://me:{SECRET}@idp.example") }));
    site.settle();
    site.annotate("Cluster", "shop", "kubectl.kubernetes.io/last-applied-configuration", SECRET);
    site.annotate("ClusterClass", CLASS, "kapp.k14s.io/original", SECRET);
    site.topology_fails(&format!(
        r#"variables[proxy]: Invalid value: "{{\"login\":\"{SECRET}\"}}": failed validation"#
    ));
    site.schema("proxy")["default"] = json!({ "login": SECRET });
    let add = json!({ "op": "add", "path": "/spec/template/spec/files/-", "valueFrom": { "template": SECRET } });
    push(
        &mut site.get("ClusterClass", CLASS)["spec"]["patches"],
        json!({ "name": "files", "definitions": [{ "jsonPatches": [add] }] }),
    );
    let config =
        json!({ "files": [{ "content": SECRET }], "preKubeadmCommands": [SECRET], "users": [{ "passwd": SECRET }] });
    json_patch::merge(&mut site.get("KubeadmConfigTemplate", "shop-md-1")["spec"]["template"]["spec"], &config);
    site.add_pod("db/postgres-0", "", "StatefulSet/postgres")["spec"]["containers"][0] =
        json!({ "name": "main", "env": [{ "name": "DSN", "value": SECRET }], "args": [SECRET] });
}

#[test]
fn no_planted_credential_survives_and_the_findings_do() {
    in_both(|mut site| {
        plant(&mut site);
        add_kubeconfig(&mut site, 2026);
        let report = site.report();
        assert_eq!(site.found(), ["topology-reconcile-failed", ESCAPED, "certificate-expiring"]);
        assert!(!json!(report).to_string().contains(SECRET), "{report:#?}");
        for _ in 0..2 {
            site.management.iter_mut().for_each(redact);
            site.workload.iter_mut().for_each(redact);
            assert!(!json!([site.management, site.workload]).to_string().contains(SECRET));
            assert!(site.get("Secret", "shop")["data"].is_null());
            assert_eq!(site.report(), report);
        }
    });
}

/// A Machine's own KubeadmConfig has the token that joins a node to its cluster, which no template has.
#[test]
fn a_snapshot_holds_the_args_of_a_kubeadm_config_and_none_of_its_credentials() {
    let user = json!({ "exec": { "args": [SECRET] }, "authProvider": { "config": { "id-token": SECRET } } });
    let discovery = json!({
        "bootstrapToken": { "token": SECRET }, "tlsBootstrapToken": SECRET, "file": { "kubeConfig": { "user": user } },
    });
    let args =
        json!([{ "name": "cloud-config", "value": "/etc/cloud" }, { "name": "registry-token", "value": SECRET }]);
    let spec = json!({
        "initConfiguration": { "bootstrapTokens": [{ "token": SECRET }] },
        "joinConfiguration": { "discovery": discovery, "nodeRegistration": { "kubeletExtraArgs": args } },
        "files": [{ "content": SECRET }], "users": [{ "passwd": SECRET }],
        "bootCommands": [SECRET], "preKubeadmCommands": [SECRET], "postKubeadmCommands": [SECRET],
        "mounts": [["//nas/share", "/mnt", "cifs", format!("username=me,password={SECRET}")]],
        "ignition": { "containerLinuxConfig": { "additionalConfig": SECRET } },
    });
    let config = json!({ "metadata": { "name": "shop-1" }, "spec": spec }).to_string();
    let version = "bootstrap.cluster.x-k8s.io/v1beta2";
    let kept = for_snapshot(&GroupKind::of(version, "KubeadmConfig"), version, &config).unwrap().to_string();
    assert!(!kept.contains(SECRET) && kept.contains("/etc/cloud"), "{kept}");
}

#[test]
fn the_proposed_plan_is_whole_and_its_redacted_form_refuses_to_run() {
    in_both(|mut site| {
        plant(&mut site);
        let plan = site.propose(ESCAPED).unwrap();
        assert!(matches!(&plan.steps[0].action, Action::Create { manifest } if manifest.to_string().contains(SECRET)));
        assert!(!plan.lacks_values() && !plan.diff.contains(SECRET));
        let script = plan.redacted().kubectl_script();
        assert!(!script.contains(SECRET) && script.find("exit 1") < script.find("kubectl "), "{script}");
    });
}

#[test]
fn without_access_to_secrets_a_scan_is_complete_and_ends_no_finding() {
    in_both(|mut site| {
        add_kubeconfig(&mut site, 2026);
        let key = site.finding("certificate-expiring").key();
        site.forbidden = vec![Kind::Secret.open()];
        assert!(site.found().is_empty() && site.report().undecided.contains(&key));
    });
}

#[test]
fn a_mask_that_completes_another_pattern_is_settled_at_once() {
    let once = redact_text("Unsupported value: x?token=hunter2: not a URL");
    assert_eq!((once.as_str(), &redact_text(&once)), ("Unsupported value: \"[redacted]\" not a URL", &once));
}

#[test]
fn messages_keep_their_meaning() {
    let plain = "failed to get secret: \"vsphere\" not found at https://vcenter.example/sdk, token is empty";
    assert_eq!(redact_text(plain), plain);
    assert_eq!(
        redact_text("GET https://me:p@ss@proxy/x?token=abc&a=1"),
        "GET https://[redacted]@proxy/x?token=[redacted]&a=1"
    );
    let dumped = "spec: Invalid value: []v1.Variable{Raw:[]uint8{0x68}}: is not defined";
    assert_eq!(redact_text(dumped), "spec: Invalid value: \"[redacted]\": is not defined");
    assert_eq!(redact_log("2026-06-01T12:00:00Z logged in with hunter2\n"), "2026-06-01T12:00:00Z [redacted]\n");
}
