//! Label selectors: kube matches them; this reads their two notations.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};

use super::Labels;

/// A selector that the server would refuse matches nothing.
pub fn matches(selector: &LabelSelector, labels: &Labels) -> bool {
    try_match(selector, labels) == Some(true)
}

/// None for a selector that cannot be read.
pub fn try_match(selector: &LabelSelector, labels: &Labels) -> Option<bool> {
    Some(Selector::try_from(selector.clone()).ok()?.matches(labels))
}

/// For a field where no selector means every object. One that cannot be read counts as none.
pub fn or_everything(selector: Option<&LabelSelector>) -> Selector {
    selector
        .and_then(|selector| selector.clone().try_into().ok())
        .unwrap_or_default()
}

/// Reads kubectl's notation: `app=web,tier notin (a,b),!canary`.
pub fn parse(text: &str) -> Result<Selector, String> {
    let mut in_set = false;
    let terms = text.split(|character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    });
    let complaint = "expected a label selector such as app=web,tier notin (a,b),!canary";
    terms
        .map(|term| expression(term.trim()).ok_or(complaint.into()))
        .collect()
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = head.trim().split_once(char::is_whitespace)?;
        let values = set.split(',').map(value).collect::<Option<_>>()?;
        return match operator.trim() {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, other)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(other)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or(term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    word(text, "-_./").filter(|key| !key.is_empty())
}

fn value(text: &str) -> Option<String> {
    word(text, "-_.")
}

fn word(text: &str, punctuation: &str) -> Option<String> {
    let word = text.trim();
    word.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        .then(|| word.to_owned())
}

/// Each as a key, an operator and values.
pub fn terms(selector: &LabelSelector) -> impl Iterator<Item = (&str, &str, &[String])> {
    let labels = selector.match_labels.iter().flatten();
    let labels = labels.map(|(key, value)| (&**key, "In", std::slice::from_ref(value)));
    labels.chain(selector.match_expressions.iter().flatten().map(|it| {
        let values = it.values.as_deref().unwrap_or_default();
        (&*it.key, &*it.operator, values)
    }))
}
#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_kubectls_notation() {
        let labels = Labels::from([
            ("app".into(), "web".into()),
            ("x.io/tier".into(), "a".into()),
        ]);
        for text in [
            "app=web",
            "app == web",
            "app!=db",
            "x.io/tier in (a, b),app",
            "app notin(db),!canary",
            "gone!=x",
        ] {
            assert!(parse(text).unwrap().matches(&labels), "{text}");
        }
        for text in [
            "app=",
            "app!=web",
            "!app",
            "app,canary",
            "x.io/tier notin (b,a)",
        ] {
            assert!(!parse(text).unwrap().matches(&labels), "{text}");
        }
        for text in [
            "app=web,",
            "app in (a",
            "=web",
            "app near (a)",
            "a b",
            "app=a=b",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    fn expressions() -> impl Strategy<Value = Expression> {
        let values = || prop::collection::btree_set("[xy]", 1..3);
        prop_oneof![
            ("[ab]", "[xy]").prop_map(|(key, value)| Expression::Equal(key, value)),
            ("[ab]", "[xy]").prop_map(|(key, value)| Expression::NotEqual(key, value)),
            ("[ab]", values()).prop_map(|(key, values)| Expression::In(key, values)),
            ("[ab]", values()).prop_map(|(key, values)| Expression::NotIn(key, values)),
            "[ab]".prop_map(Expression::Exists),
            "[ab]".prop_map(Expression::DoesNotExist),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_kube_prints_reads_back(expressions in prop::collection::vec(expressions(), 1..4)) {
            let selector: Selector = expressions.into_iter().collect();
            prop_assert_eq!(parse(&selector.to_string()), Ok(selector));
        }

        #[test]
        fn no_text_panics(text in "[a-c (),=!é]{0,12}") {
            if let Ok(selector) = parse(&text) {
                prop_assert!(!selector.selects_all());
            }
        }
    }
}
