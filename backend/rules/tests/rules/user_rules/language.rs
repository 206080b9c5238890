//! What expressions can do, and where they are stopped.

use std::collections::BTreeSet;

use super::{POOLS, registry, rule};

const OBJECT: &str = "{metadata: {name: a, labels: {c: '3', a: '1', b: '2'}}, \
                      spec: {size: 2Gi, ratio: 0.5, gone: null, items: [{name: x}, {name: z}], key: hunter2}}";

/// Why `when` is not true of the object.
fn failure(when: &str) -> Option<String> {
    failure_on(OBJECT, when)
}

fn failure_on(object: &str, when: &str) -> Option<String> {
    let test = format!("tests: [{{name: it, object: {object}, expect: finding}}]");
    registry(&rule(POOLS, when, &[&test])).user_rule("site").unwrap().test().remove(0).failure
}

#[test]
fn expressions_work_as_they_do_in_kubernetes() {
    let truths = [
        "object.spec.ratio < 1 && !has(object.spec.gone) && object.?spec.?other.orValue(7) == 7",
        "{'name': 'x'} == object.spec.items[0] && object.spec.items[1] in [{'name': 'z'}]",
        "object.spec.items == [{'name': 'x'}, {'name': 'z'}] && object.spec.items[0] != object.spec.items[1]",
        "'a' in object.metadata.labels && size(object.metadata.labels) == 3 && type(object.spec) == map",
        "object.metadata.labels.map(key, key).join('') == 'abc'",
        "object.spec.items.exists_one(item, item.name.matches('^[xy]$')) && 'v1.2'.find('[0-9]+') == '1'",
        "object.spec.items.sortBy(item, item.name).reverse()[0].name == 'z'",
        "quantity(object.spec.size).isGreaterThan(quantity('2G')) && quantity('100m') == quantity('0.1')",
        "quantity('1e3') == quantity('1k') && quantity('1Ki').asInteger() == 1024 && !isQuantity('1Qi') && !isQuantity('inf')",
        "semver('v1.10.0+vmware.1') > semver('1.9.3') && semver('1.30', true).minor() == 30",
        "[3, 1, 2].sum() == 6 && [3, 1, 2].min() == 1 && [3, 1, 2].max() == 3 && [1, 1].distinct() == [1]",
        "'a1b22'.findAll('[0-9]+') == ['1', '22'] && [1, 1, 2].isSorted() && !['b', 'a'].isSorted()",
        "[7, 8, 7].indexOf(7) == 0 && [7, 8, 7].lastIndexOf(7) == 2 && ['a'].indexOf('b') == -1 && 'ab'.indexOf('b') == 1",
        "object.spec.items.indexOf({'name': 'z'}) == 1",
        "quantity('1Ki').add(quantity('1k')).sub(24).asInteger() == 2000 && !quantity('1m').isInteger()",
        "sets.contains([1, 2], [2]) && math.greatest(1, 2) == 2 && cidr('10.0.0.0/8').containsIP('10.1.1.1')",
        "cel.bind(name, object.metadata.name, name.replace('a', 'b').upperAscii() == 'B')",
        "now - duration('1h') == timestamp('2025-12-31T23:00:00Z') && !has(cluster.spec)",
        "lists.range(10000).map(n, n + 1).filter(n, n % 2 == 0).size() == 5000",
    ];
    for when in truths {
        assert_eq!(failure(when), None, "{when}");
    }
    assert_eq!(failure(&format!("{}true{}", "[1].all(n, ".repeat(14), ")".repeat(14))), None);
}

/// Paths into an object, and loops over its lists, take a shorter way than those of other values.
#[test]
fn an_object_gives_the_same_answers_as_a_map_that_is_written_out() {
    let data = "{'text': 'a', 'none': [], 'map': {'x': {'k': 'a'}}, 'good': [{'k': 'a', 'n': 1}, {'k': 'b', 'n': 2}], \
                'odd': [{'k': 'b'}, {'n': 1}, {'k': 7}, 'a', [1]], 'deep': [{'m': {'k': 'a'}}, {'m': {'k': 'b'}}]}";
    let lists = ["IT.good", "IT.odd", "IT.deep", "IT.none", "IT.map", "IT.?good.orValue([])", "IT.?gone.orValue([])"];
    let tests = [
        "i.k == 'a'",
        "i.k == 'b'",
        "i.k == 'z'",
        "i == 'a'",
        "i.m.k == 'b'",
        "i.n == 2 && i.k == 'b'",
        "i.gone && i.k == 'z'",
        "i.k == 'z' || i.n == 2",
        "!(i.k == 'z')",
        "i.?k == 'a'",
        "i.?k.orValue('b') == 'b'",
        "IT.text == 'a'",
    ];
    let loops = ["exists(i, #)", "all(i, #)", "exists_one(i, #)", "filter(i, #).size() == 1"];
    let paths = ["text", "gone", "text.x", "good.k", "map.x.k", "map['x'].gone", "good[0].k", "good[9].k"];
    let optionals = ["?text", "?gone.x", "?map.x.k", "?map.gone.k", "gone.?x", "?text.x", "?good.k", "map[?'x']['k']"];

    let mut expressions = Vec::from(paths.map(|path| format!("IT.{path} == 'a'")));
    expressions.extend(optionals.map(|path| format!("IT.{path}.orValue('z') == 'a'")));
    let defaults = ["?gone.orValue([])", "?none.orValue('z')", "text.orValue('z')", "?gone.orValue(duration('x'))"];
    expressions.extend(defaults.map(|path| format!("size(IT.{path}) == 0")));
    let uses =
        ["# == 'a' || true", "# == 'a' && true", "has(#.k)", "#.startsWith('a')", "[#].size() == 1", "#.?k.hasValue()"];
    expressions.extend(paths.iter().flat_map(|path| uses.map(|it| it.replace('#', &format!("IT.{path}")))));
    for (list, each) in lists.iter().flat_map(|list| loops.map(|each| (list, each))) {
        expressions.extend(tests.map(|test| format!("{list}.{}", each.replace('#', test))));
    }
    let answer = |when: String| failure_on(&format!("{{spec: {data}}}"), &when).map(|why| why.contains("blind spot"));
    let mut answers = BTreeSet::new();
    for expression in expressions {
        let expected = answer(format!("cel.bind(written, {data}, {})", expression.replace("IT", "written")));
        assert_eq!(answer(expression.replace("IT", "object.spec")), expected, "{expression}");
        answers.insert(expected);
    }
    assert_eq!(answers.len(), 3, "a finding, healthy and a blind spot");
}

#[test]
fn no_expression_can_take_unbounded_time_or_memory() {
    let runaways = [
        "lists.range(1000).all(a, lists.range(1000).all(b, lists.range(1000).all(c, true)))".to_owned(),
        format!("size(['abcdefgh']{}[0]) > 0", ".map(s, s + s + s + s + s + s + s + s)".repeat(12)),
        format!("size([0]{}) > 0", ".map(l, [l, l, l, l, l, l, l, l])".repeat(12)),
        format!("size(['abcdefgh']{}[0]) > 0", ".map(s, s.replace('', s))".repeat(8)),
        "size(lists.range(50000).distinct()) > 0".to_owned(),
        "size(lists.range(5000).map(n, 'aaaa').join('').findAll('a*b|a')) > 0".to_owned(),
        // An operator that absorbs errors does not absorb this one.
        "sets.equivalent(lists.range(50000), lists.range(50000)) || true".to_owned(),
    ];
    for when in runaways {
        assert!(failure(&when).is_some_and(|failure| failure.contains("cost limit")), "{when}");
    }
}

#[test]
fn a_large_field_costs_when_it_is_copied_or_read_and_not_when_it_is_named() {
    let object = format!("{{spec: {{rows: [{{cells: {:?}}}]}}}}", vec![1; 5000]);
    let in_a_loop = |condition: &str| {
        failure_on(&object, &format!("object.spec.rows.all(row, lists.range(1000).all(n, {condition}))"))
    };
    for free in ["row.cells != 1", "object.spec.rows[0].cells[n] == 1", "has(row.cells)", "row.?cells.orValue(0) != 1"]
    {
        assert_eq!(in_a_loop(free), None, "{free}");
    }
    let costly = [
        "row.cells == row.cells",
        "row.?cells != 1",
        "object.?spec.rows[0].cells != 1",
        "[row].all(object, object.?cells != 1)",
        "[optional.of(row)].all(row, row.cells != 1)",
        "(row.?cells || true)",
        "object.spec.rows == object.spec.rows",
        "object.spec == object.spec || true",
        "[object.?spec.rows[0].cells.orValue([])].size() == 1",
    ];
    for condition in costly {
        assert!(in_a_loop(condition).is_some_and(|failure| failure.contains("cost limit")), "{condition}");
    }
}

#[test]
fn a_failure_names_the_field_that_caused_it() {
    let causes = [
        ("object.spec.gone.more == 1 || false", "there is no field `gone`"),
        ("has(object.spec.other.more)", "there is no field `other`"),
        ("object.spec.items.all(item, object.spec.size.unit == item.name)", "a string has no field `unit`"),
        ("semver('soon') > semver('1.0')", "`semver` was given no version"),
    ];
    for (when, cause) in causes {
        let failure = failure(when).unwrap();
        assert!(failure.contains(cause), "{when}: {failure}");
    }
}

#[test]
fn a_failure_quotes_no_value() {
    for when in ["int(object.spec.key) > 0", "object.spec.key + 1 == 2", "object.spec - 1 == 2", "object.spec.key"] {
        let failure = failure(when).unwrap();
        assert!(failure.contains("blind spot") && !failure.contains("hunter2"), "{failure}");
    }
}
