use tar::{EntryType, Header};
use unstick_cluster::{Dump, DumpError};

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
