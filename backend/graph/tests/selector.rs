//! Label selectors mean what they mean to Kubernetes.

use unstick_graph::{LabelError, Labels, Selector, validate_label};

fn selector(text: &str) -> Selector {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn every_operator_matches_as_in_kubernetes_and_survives_being_stored() {
    let pairs = [("region", "west"), ("example.org/wave", "3"), ("canary", "")];
    let labels: Labels = pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let matching = [
        "",
        " region == west ",
        "region in (east, west),example.org/wave>2",
        "region notin(east,north),canary",
        "tier!=edge,tier notin (edge),!tier",
        "canary=",
        "example.org/wave<4",
    ];
    let others = ["region=West", "region=west,tier", "region!=west", "!canary", "tier=", "region>1", "tier in (a,b)"];
    for (texts, expected) in [(matching, true), (others, false)] {
        for text in texts {
            assert_eq!(selector(text).matches(&labels), expected, "{text}");
            let stored = serde_json::to_string(&selector(text)).expect("JSON");
            assert_eq!(serde_json::from_str::<Selector>(&stored).expect("a selector"), selector(text));
        }
    }
}

#[test]
fn a_mistake_is_refused_with_the_part_that_is_wrong() {
    let refusal = |text: &str| text.parse::<Selector>().expect_err(text);
    assert_eq!(refusal("a=b,"), LabelError::Syntax(String::new()));
    assert_eq!(refusal("a=b,region in (east"), LabelError::Syntax("region in (east".to_owned()));
    assert_eq!(refusal("a=b c=d"), LabelError::Syntax("a=b c=d".to_owned()));
    assert_eq!(refusal("region:west"), LabelError::Key("region:west".to_owned()));
    assert_eq!(refusal("Example.org/a"), LabelError::Key("Example.org/a".to_owned()));
    assert_eq!(refusal("a='b'"), LabelError::Value("'b'".to_owned()));
    assert_eq!(refusal("a>b"), LabelError::Number("b".to_owned()));
    assert_eq!(refusal(&"a,".repeat(3000)), LabelError::TooLong);
    assert!(validate_label("a", &"b".repeat(63)).is_ok() && validate_label("a", &"b".repeat(64)).is_err());
}

#[test]
fn a_selector_narrows_one_whose_requirements_it_has() {
    assert!(selector("tier=edge,region in (west)").narrows(&selector("region=west")));
    assert!(!selector("region=west").narrows(&selector("region=west,tier=edge")));
}
