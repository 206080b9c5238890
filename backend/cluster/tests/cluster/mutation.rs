//! Damaged samples never cause a panic. `UNSTICK_FUZZ_SEED` and `UNSTICK_FUZZ_ROUNDS` widen the search.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use secrecy::ExposeSecret;
use unstick_cluster::{Connection, Dump, DumpError, Kubeconfig, decode};
use unstick_rules::Kind;

use crate::support::*;

const FRAGMENTS: &[&str] = &[
    "\n",
    "\n---\n",
    "- ",
    ": ",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    "&a ",
    "*a",
    "<<: ",
    "!!binary ",
    "? ",
    "|\n",
    "#",
    "\t",
    "null",
    "~",
    "-1",
    "1e999",
    "99999999999999999999",
    "é",
    "\u{feff}",
    "items: ",
    "kind: List",
    "..",
    "/",
    "%",
    "\\",
    "9999-12-31T23:59:59Z",
    "@",
    "[::1]",
    "\0",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn fuzz(samples: &[&[u8]], read: impl Fn(&[u8])) {
    let seed = setting("UNSTICK_FUZZ_SEED", 1).to_le_bytes().repeat(4);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    let mut below = |bound: usize| random.next_u64() as usize % bound;
    for round in 0..setting("UNSTICK_FUZZ_ROUNDS", 150) {
        let mut bytes = samples[below(samples.len())].to_vec();
        for _ in 0..=below(3) {
            let start = below(bytes.len() + 1);
            let end = (start + below(30)).min(bytes.len());
            let line_end = bytes[start..].iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |at| start + at);
            let fragment = FRAGMENTS[below(FRAGMENTS.len())].as_bytes().to_vec();
            let (end, new) = match below(12) {
                0 => (bytes.len(), Vec::new()),
                1 | 2 => (end, Vec::new()),
                3 => (start, bytes[start..end].repeat(below(20))),
                4..=6 => ((start + 1).min(end), vec![below(256) as u8]),
                7 | 8 => (line_end, fragment),
                _ => (start, fragment),
            };
            bytes.splice(start..end, new);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&bytes)));
        assert!(outcome.is_ok(), "round {round}: {}", bytes.escape_ascii());
    }
}

fn json(yaml: &str) -> String {
    format!("{:#}", decode::documents(yaml.as_bytes()).unwrap()[0])
}

/// Damages dumps. Each is refused in words that name it or its flaw, or is read with nothing dropped in silence.
fn fuzz_dumps(name: &str, samples: &[&[u8]], pack: impl Fn(&[u8]) -> Vec<u8>) {
    let read = |bytes: &[u8]| Dump::from_bytes(name, &pack(bytes));
    for sample in samples {
        let whole = read(sample).unwrap();
        assert!(whole.problems().is_empty() && !reports(&whole).is_empty(), "{:?}", whole.problems());
    }
    let accepted = Cell::new(0);
    fuzz(samples, |bytes| {
        let said = match read(bytes) {
            Ok(dump) => {
                accepted.set(accepted.get() + 1);
                let reports = reports(&dump);
                assert_eq!(reports.len(), dump.snapshots().count());
                assert!(reports.iter().all(|report| !report.headline.is_empty()));
                format!("{:?}", (reports, dump.problems()))
            }
            Err(DumpError::Unreadable { file, reason }) => {
                assert!(!file.is_empty() && !reason.is_empty(), "{file}: {reason}");
                reason
            }
            Err(error @ (DumpError::NoObjects | DumpError::LeavesFolder(_))) => error.to_string(),
            Err(other) => panic!("a small damaged dump is refused for a wrong reason: {other}"),
        };
        assert!(!said.contains("planted-vcenter"), "{said}");
    });
    assert!(accepted.get() > 0, "no damaged sample got as far as the rules");
}

#[test]
fn the_decoder_survives_and_quotes_nothing() {
    let sample =
        "a: &a {b: [1, 'hunter2'], c: \"hunter2\"}\nhunter2:\n- *a\n- |\n  hunter2\n---\n? hunter2\n: !!str hunter2\n";
    fuzz(&[sample.as_bytes(), json(sample).as_bytes(), &encodings(sample)[2].1], |bytes| {
        assert!(decode::documents(bytes).err().is_none_or(|error| !error.to_string().contains("hunter")));
    });
}

#[tokio::test]
async fn kubeconfigs_are_refused_or_rebuilt_for_good() {
    let with_key = unstick_lab::ClosedPort::reserve().kubeconfig();
    let extras = "    proxy-url: socks5://a:b@127.0.0.1\n    tls-server-name: a.test\nusers:";
    let with_token = with_key.replace("users:", extras).replace("  user:\n", "  user:\n    token: t\n    as: ann\n");
    fuzz(&[with_key.as_bytes(), with_token.as_bytes(), json(crate::kubeconfig::SAMPLE).as_bytes()], |bytes| {
        if let Ok(kubeconfig) = Kubeconfig::parse(bytes, None) {
            let text = kubeconfig.expose();
            let again = Kubeconfig::parse(text.expose_secret().as_bytes(), None).unwrap();
            assert_eq!(again.expose().expose_secret(), text.expose_secret());
            // Opening sends nothing.
            let _either = Connection::open(&kubeconfig, &limits());
        }
    });
}

#[test]
fn objects_survive() {
    assert!(MANAGEMENT.contains("planted-vcenter"));
    fuzz_dumps("a.yaml", &[MANAGEMENT.as_bytes(), WORKLOAD.as_bytes(), json(MANAGEMENT).as_bytes()], <[u8]>::to_vec);
}

/// Dumps are read as streams, and other files whole.
#[test]
fn the_two_decoders_agree_on_what_is_valid_and_on_the_objects() {
    let node = |name| format!("apiVersion: v1\nkind: Node\nmetadata:\n  name: {name}\nnote: |\n  text\n");
    let yaml = format!("# a\n---\n{}---\n{}...\n---\n{}", node("a"), node("b"), node("c"));
    let json = [json(&node("a")), json(&node("b"))].join("\n");
    fuzz(&[yaml.as_bytes(), json.as_bytes(), &encodings(&yaml)[2].1], |bytes| {
        match (decode::documents(bytes), Dump::from_bytes("a.yaml", bytes)) {
            (Ok(documents), Ok(dump)) if dump.problems().is_empty() => {
                let read = dump.snapshots().next().unwrap().workload;
                for node in documents.iter().filter(|it| it["kind"] == "Node" && it["apiVersion"] == "v1") {
                    let name = node["metadata"]["name"].as_str().unwrap();
                    assert!(read.graph().get(&Kind::Node.open(), "", name).is_some(), "{name} was dropped");
                }
            }
            (Ok(_), Err(error)) => assert!(!error.to_string().contains("it is not valid"), "{error}"),
            (Err(error), Ok(_)) => panic!("the stream takes what is refused whole: {error}"),
            _ => {}
        }
    });
}

#[test]
fn archives_survive() {
    let tar = Files::site().tar("a-folder-with-a-name-so-long-that-it-needs-an-entry-of-its-own/");
    fuzz_dumps("a.tar.gz", &[&tar, &gzip(&tar)], <[u8]>::to_vec);
}

#[test]
fn logs_survive() {
    let site = Files::site().with("management.yaml", json(MANAGEMENT)).with(WORKLOAD_PATH, json(WORKLOAD));
    fuzz(&[LOG.as_bytes(), &encodings(LOG)[2].1], |log| {
        let dump = Dump::from_bytes("a.tar", &site.clone().with(LOG_PATH, log).tar("")).unwrap();
        assert!(found(&reports(&dump)).contains(&"legacy-worker-count"), "a damaged log hides another fault");
    });
}
