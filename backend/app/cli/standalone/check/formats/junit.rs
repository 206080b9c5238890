//! The report as JUnit XML: a suite for each cluster, a failure for each finding, an error for each blind spot.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use unstick_rules::Verdict;

use super::{table, wording};
use crate::cli::standalone::check::report::{Checked, Report};
use crate::cli::standalone::terminal::lines;

pub fn render(report: &Report) -> anyhow::Result<String> {
    let mut junit = quick_junit::Report::new("unstick");
    for checked in &report.clusters {
        let mut suite = TestSuite::new(lines(&checked.title()));
        // JUnit's schema has no time zone, which `set_timestamp` would write.
        suite.extra.insert("timestamp".into(), report.time.strftime("%FT%T").to_string().into());
        for (name, status) in cases(checked, report) {
            let mut case = TestCase::new(lines(&name), status);
            case.set_classname(suite.name.clone());
            suite.add_test_case(case);
        }
        junit.add_test_suite(suite);
    }
    Ok(junit.to_string()?)
}

fn cases(checked: &Checked, report: &Report) -> Vec<(String, TestCaseStatus)> {
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let error = || TestCaseStatus::non_success(NonSuccessKind::Error);
    let findings = checked.findings.iter().map(|finding| {
        let status = if report.fails(finding) { failure() } else { TestCaseStatus::skipped() };
        let status = explained(status, &finding.summary, &table::details(finding, checked));
        (format!("{} on {}", finding.rule, finding.subject), status)
    });
    let blind_spots = (1..).zip(&checked.blind_spots).map(|(number, spot)| {
        (format!("blind spot {number}"), explained(error(), &spot.reason, &spot.rules.join(", ")))
    });
    let upgrade = checked.verdict().zip(wording::upgrade(checked)).map(|(verdict, message)| {
        let status = match verdict {
            Verdict::Go => TestCaseStatus::success(),
            Verdict::NoGo => explained(failure(), &message, ""),
            Verdict::Unknown => explained(error(), &message, ""),
        };
        ("upgrade".to_owned(), status)
    });
    let notes = wording::notes(checked).map(|(label, title, note)| {
        (format!("{}: {title}", label.to_lowercase()), explained(TestCaseStatus::skipped(), &note, ""))
    });
    let clean = checked.is_clean().then(|| ("no findings".to_owned(), TestCaseStatus::success()));
    findings.chain(notes).chain(blind_spots).chain(upgrade).chain(clean).collect()
}

/// XML cannot hold control characters even as entities, so they are spelled out.
fn explained(mut status: TestCaseStatus, message: &str, details: &str) -> TestCaseStatus {
    status.set_message(lines(message)).set_description(lines(details));
    status
}
