//! `tests/cluster/conditions.rs` holds the verdicts themselves to the real server's.

use proptest::prelude::*;

use super::{Truth::*, *};
use crate::{
    fixtures::{json, typed},
    model::{Labels, Target, User},
};

fn conditions(expressions: &[&str]) -> MatchConditions {
    typed((expressions.iter().map(|it| json!({"expression": it}))).collect())
}

/// A Pod with no name yet, which has this label and perhaps more.
fn request() -> Attributes {
    let labels = Labels::from([("app".into(), "web".into())]);
    Attributes::new("CREATE", Target::new("v1", "pods").within("shop"), labels)
        .by(User::kubelet("").info())
}

fn truth(expression: &str) -> Truth {
    conditions(&[expression]).truth(&request())
}

#[test]
fn what_is_not_known_decides_nothing() {
    for (expression, expected) in [
        ("object.metadata.labels.app == 'web'", True),
        ("object.metadata.labels['tier'] == 'db'", Unknown),
        ("'app' in object.metadata.labels", True),
        ("'tier' in object.metadata.labels", Unknown),
        ("has(object.metadata.labels)", True),
        ("has(object.metadata.annotations)", Unknown),
        ("object.metadata.?labels.?app.orValue('') == 'web'", True),
        (
            "object.metadata.?labels[?'tier'].orValue('') == ''",
            Unknown,
        ),
        ("object.?spec.hasValue()", Unknown),
        ("size(object.metadata.labels) == 1", Unknown),
        ("object.metadata.labels == {'app': 'web'}", Unknown),
        ("object.metadata.labels.all(key, key == 'app')", Unknown),
        (
            "['tier'].exists(key, key in object.metadata.labels)",
            Unknown,
        ),
        ("[object].exists(it, has(it.spec))", Unknown),
        ("[1].exists(object, has(.object.spec))", Unknown),
        ("['a'].exists(request, request == 'a')", True),
        ("has(dyn(object).spec)", Unknown),
        ("has((true ? object : oldObject).spec)", Unknown),
        ("object != null && oldObject == null", True),
        ("request.name == ''", Unknown),
        ("request.userInfo.username.startsWith('system:')", Unknown),
        ("'system:nodes' in request.userInfo.groups", True),
        ("has(request.userInfo.extra)", Unknown),
        ("params.on", Unknown),
        ("authorizer.path('/').check('get').allowed()", Unknown),
        ("quantity('1').isInteger()", Unknown),
        (
            "quantity('1').isInteger() || request.namespace == 'shop'",
            True,
        ),
        (
            "object.spec.hostNetwork && request.namespace != 'shop'",
            False,
        ),
        (
            "object.spec.hostNetwork || request.namespace != 'shop'",
            Unknown,
        ),
        ("request.subResource == ''", Error),
        (
            "object.spec.hostNetwork || request.subResource == ''",
            Unknown,
        ),
        (r"request.namespace.matches('^\\<shop')", Unknown),
        (
            r"request.namespace.matches('^\\Qshop') || request.subResource == ''",
            Unknown,
        ),
        ("request.namespace ==", Unknown),
        ("request.namespace", Unknown),
        ("", Unknown),
    ] {
        assert_eq!(truth(expression), expected, "{expression}");
    }
}

#[test]
fn one_false_condition_exempts_and_an_error_goes_by_the_failure_policy() {
    let (error, unknown) = ("request.subResource == ''", "object.spec.hostPID");
    for (all, expected) in [
        (&[][..], [Reach::Matches; 2]),
        (&["true", "true"], [Reach::Matches; 2]),
        (&[error, unknown, "false"], [Reach::Exempt; 2]),
        (&["true", unknown], [Reach::Unknown; 2]),
        (&[error, unknown], [Reach::Unknown; 2]),
        (&["true", error], [Reach::Matches, Reach::Exempt]),
    ] {
        let reach = |policy| conditions(all).reach(&request(), policy);
        let found = [FailurePolicy::Fail, FailurePolicy::Ignore].map(reach);
        assert_eq!(found, expected, "{all:?}");
    }
}

/// On a test's thread, whose stack is a quarter of the run's.
#[test]
fn what_could_cost_too_much_is_not_known() {
    let nested = |open: &str, core: &str, close: &str, times| {
        format!("{}{core}{}", open.repeat(times), close.repeat(times))
    };
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let long = format!("'{}'", "a".repeat(8000));
    let mut hostile = vec![
        nested(&format!("{ten}.all(x, "), "true", ")", 9),
        nested(&format!("{ten}.all(x, "), "true", ")", 4),
        nested("", "['a']", ".map(x, [x, x, x, x])", 20) + " == []",
        format!(
            "['a'].all(x, {})",
            nested("[x+x+x+x+x+x+x+x].all(x, ", "true", ")", 8)
        ),
        nested("", "'aa'", ".replace('a', 'aaaaaaaa')", 20) + " == ''",
        format!("sets.intersects({long}.split(''), {long}.split(''))"),
        format!("{long}.matches('(a*)*b')"),
        "'a'.matches('((a{1000}){1000}){1000}')".into(),
        format!("'a'.matches('{}')", nested("(", "a", ")", 4000)),
        "lists.range(1000000000).all(x, true)".into(),
        "9223372036854775807 + 1 > 0".into(),
        "[1][-9223372036854775808] == 1".into(),
    ];
    for times in [30, 140, 290, 5000, 1_000_000] {
        hostile.extend([
            nested("[", "1", "]", times) + " == []",
            nested("size(", "1", ")", times) + " == 1",
            nested("false ? true : ", "true", "", times),
            nested("", "1", " + 1", times) + " > 0",
            nested("", "request.kind", ".a", times),
            nested("", "request.kind", "['a']", times),
        ]);
    }
    hostile.extend([("(", ")"), ("!", "")].map(|(open, close)| nested(open, "true", close, 5000)));
    for expression in hostile {
        assert_eq!(truth(&expression), Unknown, "{expression:.80}");
    }
    let deepest = nested("", "1", " + 1", usize::from(sieve::DEEPEST) - 2) + " > 0";
    let names = format!("request.namespace in [{}'shop']", "'another', ".repeat(250));
    assert_eq!([truth(&deepest), truth(&names)], [True; 2]);
}

#[test]
fn conditions_that_have_used_up_their_time_are_not_known() {
    let conditions = conditions(&["false"]);
    conditions.spent.set(TIME * 2);
    assert_eq!(conditions.truth(&request()), Unknown);
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "request", "object", "oldObject", ".metadata", ".labels", ".userInfo.groups", ".?a", "x", "(",
    ")", "[", "]", "[?", "{", "}", ",", ":", "?", ".", "!", "-", "+", "==", "<", "&&", "||", " in ",
    "has(", ".all(x,", ".filter(x,", ".exists_one(x,", ".split(", ".matches(", ".orValue(", "size(",
    ".value()", "sets.contains(", "'é'", "''", "'", "'''", "r'", "b'", "\\", "\\u", "\\7", "`", "é",
    "0", "0x", "1u", "1e", "9223372036854775807", "null", "true", "//",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

    #[test]
    fn no_text_makes_it_panic(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..8)) {
        truth(&pieces.concat());
        truth(&format!("'{}'", pieces.concat()));
    }
}
