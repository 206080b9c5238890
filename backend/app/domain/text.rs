//! Fitting text from clusters and people into other systems' fields.

use unstick_rules::Evidence;

const ZERO_WIDTH_SPACE: char = '\u{200B}';

/// Breaks up `markup` that has no escape, without changing how it looks. `markup` is ASCII, in lower case.
pub fn defuse(text: &str, markup: &str) -> String {
    let mut defused = text.to_owned();
    for (start, _) in text.to_ascii_lowercase().rmatch_indices(markup) {
        defused.insert(start + 1, ZERO_WIDTH_SPACE);
    }
    defused
}

/// One line of at most `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), most)
}

/// One line that Markdown shows as it is, even in a table.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.replace(char::is_control, " ").trim_start().chars() {
        let starts_list = matches!(character, '-' | '+' | '.' | ')') && escaped.bytes().all(|it| it.is_ascii_digit());
        if starts_list || "\\`*_[]<>|#&~$@".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// At most `most` characters, counted in UTF-16 as Jira and ServiceNow do. Of control characters, line feeds stay.
pub fn clip(text: &str, most: usize) -> String {
    let printable = text.chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c });
    if text.encode_utf16().count() <= most {
        return printable.collect();
    }
    let mut length = 0;
    let fits = |c: &char| {
        length += c.len_utf16();
        length < most
    };
    printable.take_while(fits).chain(['…']).collect()
}

/// A plan's diff, cut to what a ticket's description has room for.
pub fn quote_diff(diff: &str) -> Option<Evidence> {
    const LONGEST_DIFF: usize = 8000;
    (!diff.trim().is_empty()).then(|| Evidence {
        source: "Diff".to_owned(),
        value: clip(diff, LONGEST_DIFF),
        highlight: None,
    })
}
