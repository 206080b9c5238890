//! What rules read of a container's log.

use jiff::Timestamp;

use crate::redact_text;
use crate::text::shortened;

#[derive(Debug, Default)]
pub struct Log {
    /// The last line that says the nodeconfig validator could not be called, without its time.
    pub webhook_failure: Option<(Option<Timestamp>, String)>,
    pub newest: Option<Timestamp>,
}

impl Log {
    pub const WEBHOOK: &str = "validator.nodeconfig.acm.vmware.com";

    pub fn read(text: &str) -> Self {
        let lines = text.rsplit(['\n', '\r']).map(timed);
        Self {
            webhook_failure: lines.clone().find_map(|(time, line)| Some((time, failure_in(line)?))),
            newest: lines.filter_map(|(time, _)| time).next(),
        }
    }
}

/// The line as evidence. The rule and a snapshot have only this, so no cut or mask before the failure may take it away.
fn failure_in(line: &str) -> Option<String> {
    const LONGEST_LEAD: usize = 300;

    let (start, whole) = (failed_call(line)?, redact_text(line));
    let kept = match failed_call(&whole) {
        Some(lead) if lead <= LONGEST_LEAD => whole,
        Some(lead) => format!("…{}", &whole[lead..]),
        None => format!("…{}", redact_text(&line[start..])),
    };
    Some(shortened(&kept, 1000))
}

/// Where a text says that the validator could not be called. A structured log escapes the quotes around its name.
fn failed_call(text: &str) -> Option<usize> {
    let names_it = |rest: &str| rest.trim_start_matches([' ', ':', '"', '\'', '\\']).starts_with(Log::WEBHOOK);
    let mut calls = text.match_indices("failed calling webhook");
    calls.find(|(start, words)| names_it(&text[start + words.len()..])).map(|(start, _)| start)
}

/// A line's time and the rest of it. With `kubectl logs --timestamps` it has two.
fn timed(mut line: &str) -> (Option<Timestamp>, &str) {
    let mut time = None;
    while let Some((stamp, rest)) = line.split_once(' ').and_then(|(word, rest)| Some((word.parse().ok()?, rest))) {
        (time, line) = (time.or(Some(stamp)), rest);
    }
    (time, line)
}
