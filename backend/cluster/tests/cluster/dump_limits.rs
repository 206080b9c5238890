use std::io::Cursor;

use serde_json::json;
use tar::{EntryType, Header};
use unstick_cluster::{Dump, DumpError};
use unstick_rules::Kind;

use crate::support::*;

/// The tar crate would refuse to write some of these paths.
fn header(path: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_mut_bytes()[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn before_site(entry: Vec<u8>) -> Result<Dump, DumpError> {
    Dump::from_bytes("site.tar.gz", &gzip(&[entry, Files::site().tar("")].concat()))
}

#[test]
fn archive_paths_stay_in_their_folder() {
    for path in ["../a.yaml", "site/../../a.yaml", "/a.yaml", "..\\a.yaml", "C:\\a.yaml"] {
        let outcome = before_site(header(path, EntryType::Regular, 0));
        assert!(matches!(outcome, Err(DumpError::LeavesFolder(named)) if named == path), "{path}");
    }
    let linked = before_site(header("a.yaml", EntryType::Symlink, 0)).unwrap();
    assert_says(&linked.problems()[0], &["a.yaml", "not followed"]);
}

#[test]
fn more_than_two_gibibytes_are_refused_unread() {
    assert!(matches!(before_site(header("a.yaml", EntryType::Regular, (2 << 30) + 1)), Err(DumpError::TooLarge)));
    let folder = Files::site().folder();
    for sparse in ["a.yaml", "b.json"] {
        std::fs::File::create(folder.path().join(sparse)).unwrap().set_len(1 << 30).unwrap();
    }
    assert!(matches!(read(folder.path()), Err(DumpError::TooLarge)));
}

#[test]
fn a_cap_on_files_spares_logs_and_what_is_no_part_of_the_dump() {
    const CAP: usize = 1 << 20;
    let filled = |text: &str, size: usize| format!("#{}\n{text}", " ".repeat(size - text.len() - 2));
    let site = Files::site().with(LOG_PATH, filled(LOG, 2 * CAP)).with("notes.txt", filled("", 2 * CAP));
    let capped = |site: &Files| Dump::from_bytes_within("site.tar.gz", &gzip(&site.tar("")), CAP as u64);
    let site = site.with("a.yaml", filled("", CAP));
    assert_eq!(found(&reports(&capped(&site).unwrap())).len(), 2);
    let refusal = capped(&site.with("b.yaml", filled("", CAP + 1))).err().unwrap();
    assert_says(refusal, &["b.yaml in site.tar.gz", "larger than 1 MiB"]);
}

#[test]
fn an_endless_name_is_refused() {
    let name = [header("././@LongLink", EntryType::GNULongName, 2 << 20), vec![b'a'; 2 << 20]].concat();
    assert_says(before_site(name).err().unwrap(), &["damaged"]);
}

#[test]
fn a_cut_or_altered_archive_is_refused() {
    let tar = Files::site().tar("");
    let mut altered = gzip(&tar);
    let checksum = altered.len() - 8;
    altered[checksum] ^= 1;
    let after_first_file = 512 + MANAGEMENT.len().next_multiple_of(512);
    for bytes in [&altered, &altered[..altered.len() / 2], &altered[..12], &tar[..900], &tar[..after_first_file]] {
        assert_says(Dump::from_bytes("site.tar.gz", bytes).err().unwrap(), &["site.tar.gz", "damaged or was cut off"]);
    }
}

#[test]
fn only_the_last_mebibyte_of_a_log_is_read() {
    let filler = |bytes: usize| format!("{}\n", "é".repeat(49)).repeat(bytes / 99);
    for ending in ["\n", "\r"] {
        let site = |log: String| Files::site().with(LOG_PATH, log.replace('\n', ending));
        let is_found = |log: String| found(&reports(&site(log).read().unwrap())).len() == 2;
        assert!(is_found(filler(3 << 20) + LOG + &filler(1_000_000)));
        assert!(!is_found(LOG.to_owned() + &filler(1_050_000)));
    }
}

/// Values that take a hundred times the memory of their text as a tree, and are more than one object may have.
fn too_many_values() -> String {
    format!("[{}]", vec![r#"{"a":1}"#; 60_000].join(","))
}

#[test]
fn an_object_over_the_limit_is_passed_over_and_missed_only_where_a_rule_needs_its_kind() {
    // kubectl prints the kind after the data.
    let object = |kind: &str, body: &str| {
        format!(r#"{{"apiVersion":"v1","data":{body},"kind":"{kind}","metadata":{{"name":"big"}}}}"#)
    };
    for body in [too_many_values(), json!("x".repeat(4 << 20)).to_string()] {
        let alone = Dump::from_bytes("a.json", object("ConfigMap", &body).as_bytes()).err().unwrap();
        assert_says(alone, &["ConfigMap", "big", "4 MiB or 100,000 values"]);
    }
    let beside = |kind| Files::site().with("big.json", object(kind, &too_many_values())).read().unwrap();
    assert_eq!(reports(&beside("ConfigMap")), reports(&Files::site().read().unwrap()));
    assert_says(&beside("Node").problems()[0], &["big.json", "Node", "limit for one object"]);
}

#[test]
fn a_stray_export_is_passed_over_without_being_kept() {
    let exports = [too_many_values(), format!(r#"{{"rows":{}}}"#, too_many_values())];
    let site = Files::site().with("a.json", &exports[0]).with("b.json", &exports[1]);
    let dump = Dump::from_stored("a.tar", Cursor::new(site.tar("")), u64::MAX, 200_000).unwrap();
    assert_eq!((dump.problems(), found(&reports(&dump)).len()), (&[][..], 2));
}

#[test]
fn what_is_kept_counts_against_the_memory_that_a_dump_may_take() {
    let list = |kind: &str, item: serde_json::Value| {
        let items = (0..500).map(|number| {
            let mut item = item.clone();
            item["metadata"] = json!({ "name": format!("item-{number}"), "namespace": "a" });
            item
        });
        format!(r#"{{"apiVersion":"v1","kind":"{kind}List","items":{}}}"#, json!(Vec::from_iter(items)))
    };
    let read = |list: String| Dump::from_stored("a.json", Cursor::new(list), u64::MAX, 200_000);
    assert!(read(list("Event", json!({ "type": "Normal", "message": "x".repeat(500) }))).is_ok());
    let untyped = list("", json!({ "note": "x".repeat(500) }));
    for kept in [list("Event", json!({ "type": "Warning" })), list("Pod", json!({})), untyped] {
        assert!(matches!(read(kept), Err(DumpError::TooManyObjects { limit: 200_000 })));
    }
}

/// Whether 50 objects with this field fit in 200 kB.
fn fifty_fit(api_version: &str, kind: &str, field: &str, value: serde_json::Value) -> bool {
    let object = |number: usize| json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": format!("item-{number}") }, field: value });
    let list = json!(Vec::from_iter((0..50).map(object))).to_string();
    let read = Dump::from_stored("a.json", Cursor::new(list), u64::MAX, 200_000);
    !matches!(read, Err(DumpError::TooManyObjects { .. }))
}

#[test]
fn a_kubeadm_config_weighs_its_args_and_not_its_files() {
    let long = "x".repeat(5000);
    let fits = |spec| fifty_fit("bootstrap.cluster.x-k8s.io/v1beta1", "KubeadmConfig", "spec", spec);
    assert!(fits(json!({ "files": [{ "content": long }] })));
    assert!(!fits(json!({ "joinConfiguration": { "nodeRegistration": { "kubeletExtraArgs": { "v": long } } } })));
}

#[test]
fn a_machine_weighs_what_is_kept_of_it() {
    let long = "x".repeat(5000);
    let fits = |status| fifty_fit("cluster.x-k8s.io/v1beta1", "Machine", "status", status);
    assert!(fits(json!({ "nodeInfo": { "osImage": long } })));
    assert!(!fits(json!({ "failureMessage": long })));
    assert!(!fits(json!({ "nodeRef": { "name": long } })));
    let deleting = json!({ "type": "Deleting", "status": "True", "message": long });
    assert!(!fits(json!({ "v1beta2": { "conditions": [deleting] } })));
}

#[test]
fn a_file_longer_than_the_part_that_is_held_is_read_to_its_end_and_counts_only_if_whole() {
    let node = |name: &str| json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name } });
    let text = format!("[{},{}{}]", node("first"), " ".repeat(8 << 20), node("last"));
    let nodes = |text: &str| {
        let dump = Files::default().with("a.yaml", MANAGEMENT).with("b.json", text).read().unwrap();
        let count = dump.snapshots().next().unwrap().workload.graph().all(&Kind::Node.open()).count();
        (count, dump.problems().len())
    };
    assert_eq!((nodes(&text), nodes(&text[..text.len() - 1])), ((2, 0), (0, 1)));
}

#[test]
fn yaml_cannot_make_the_parser_hold_more_than_its_limits() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    for (text, says) in [
        (format!("a0: &a0 [x, x]\n{}", (1..12).map(level).collect::<String>()), "aliases expand too far"),
        (format!("a: &a {}\nb: [{}]\n", "x".repeat(200_000), "*a, ".repeat(20_000)), "aliases expand too far"),
        (format!("a: \"{}\"", ",".repeat(300_000)), "of more than 16 MiB"),
        ("- ".repeat(1000), "deeper than 128"),
        ("[".repeat(200) + &"]".repeat(200), "deeper than 128"),
    ] {
        assert_says(Dump::from_bytes("a.yaml", text.as_bytes()).err().unwrap(), &[says]);
    }
}

#[test]
fn the_documents_of_a_yaml_file_are_told_apart_as_the_parser_would() {
    let node =
        |name: &str| format!("apiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\nnote: |\n  ---\n---x: 1\n");
    let [a, b, c, d] = ["a", "b", "c", "d"].map(node);
    let text =
        format!("# first\n%YAML 1.2\n---\n{a}...\n%YAML 1.2\n--- # b\n{b}---\n---\n{c}... # end\n{d}...\n# last");
    for (encoding, bytes) in encodings(&text) {
        let dump = Dump::from_bytes("a.yaml", &bytes).unwrap();
        let count = dump.snapshots().next().unwrap().workload.graph().all(&Kind::Node.open()).count();
        assert_eq!(count, 4, "{encoding}");
    }
    let broken = format!("{text}\n---\na: b: c\n");
    for (_, bytes) in encodings(&broken) {
        assert_says(Dump::from_bytes("a.yaml", &bytes).err().unwrap(), &[&format!("line {}:", broken.lines().count())]);
    }
}
