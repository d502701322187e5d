//! Whether the scheduler would put a Pod on a Node.

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, Taint, Toleration,
};

use super::{Node, Placement};

/// The key of the taint that a cordon brings.
pub const CORDON: &str = "node.kubernetes.io/unschedulable";

pub fn tolerates_cordon(tolerations: &[Toleration]) -> bool {
    let cordon = Taint {
        key: CORDON.into(),
        effect: "NoSchedule".into(),
        ..Taint::default()
    };
    is_tolerated(&cordon, tolerations)
}

/// The taints of `node` that keep off a Pod with these tolerations.
pub fn untolerated<'a>(node: &'a Node, tolerations: &[Toleration]) -> Vec<&'a Taint> {
    let keeps_off = |it: &&Taint| it.effect != "PreferNoSchedule" && !is_tolerated(it, tolerations);
    node.spec.taints.iter().filter(keeps_off).collect()
}

/// How many of its taints only ask a Pod with these tolerations to stay away.
pub fn discouragements(node: &Node, tolerations: &[Toleration]) -> usize {
    let asks = |it: &&Taint| it.effect == "PreferNoSchedule" && !is_tolerated(it, tolerations);
    node.spec.taints.iter().filter(asks).count()
}

pub fn tolerates_a_cordon(tolerations: &[Toleration]) -> bool {
    let cordon = Taint {
        key: CORDON.into(),
        effect: "NoSchedule".into(),
        ..Taint::default()
    };
    is_tolerated(&cordon, tolerations)
}

fn is_tolerated(taint: &Taint, tolerations: &[Toleration]) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let covers =
        |field: &Option<String>, value: &str| text(field).is_empty() || text(field) == value;
    tolerations.iter().any(|it| {
        covers(&it.key, &taint.key)
            && covers(&it.effect, &taint.effect)
            && (text(&it.operator) == "Exists" || text(&it.value) == text(&taint.value))
    })
}

/// Whether a controller sets this taint for a passing state of the node, and lifts it again.
pub fn is_temporary(taint: &Taint) -> bool {
    let by_kubernetes = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];
    by_kubernetes
        .iter()
        .any(|prefix| taint.key.starts_with(prefix))
        || taint.key.ends_with("not-ready")
}

/// As kubectl writes it.
pub fn show(taint: &Taint) -> String {
    match taint.value.as_deref().unwrap_or_default() {
        "" => format!("{}:{}", taint.key, taint.effect),
        value => format!("{}={value}:{}", taint.key, taint.effect),
    }
}

/// Whether the Pod's node selector and required node affinity allow `node`.
pub fn selects(placement: &Placement, node: &Node) -> bool {
    let is_there = |(key, value)| node.metadata.labels.get(key) == Some(value);
    let required = placement.affinity.node_affinity.required.as_ref();
    placement.node_selector.iter().all(is_there) && required.is_none_or(|it| matches(it, node))
}

pub fn matches(selector: &NodeSelector, node: &Node) -> bool {
    let mut terms = selector.node_selector_terms.iter();
    terms.any(|term| term_matches(term, node))
}

pub fn term_matches(term: &NodeSelectorTerm, node: &Node) -> bool {
    let mut of_labels = term.match_expressions.iter().flatten();
    let mut of_fields = term.match_fields.iter().flatten();
    // An empty term matches no node.
    rules(term).next().is_some()
        && of_labels.all(|rule| holds(rule, node.metadata.labels.get(&rule.key)))
        && of_fields.all(|rule| holds(rule, Some(&node.metadata.name)))
}

/// Whether it picks nodes by name, so that no new node could match. Drivers of local storage have
/// keys of their own for that, such as `topology.topolvm.io/node`.
pub fn names_nodes(selector: &NodeSelector) -> bool {
    let is_by_name = |rule: &NodeSelectorRequirement| {
        let name = rule.key.rsplit('/').next().unwrap_or_default();
        rule.operator == "In" && ["metadata.name", "hostname", "node", "nodename"].contains(&name)
    };
    let mut terms = selector.node_selector_terms.iter();
    terms.all(|term| rules(term).any(is_by_name))
}

fn rules(term: &NodeSelectorTerm) -> impl Iterator<Item = &NodeSelectorRequirement> {
    let lists = [&term.match_expressions, &term.match_fields];
    lists.into_iter().flatten().flatten()
}

fn holds(rule: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match rule.operator.as_str() {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn node() -> Node {
        let taints = json!([{
            "key": "k",
            "value": "v",
            "effect": "NoSchedule",
        }, {"key": "soft", "effect": "PreferNoSchedule"}]);
        from_value(json!({
            "metadata": {"name": "n", "labels": {"cores": "8"}},
            "spec": {"taints": taints},
        }))
        .unwrap()
    }

    #[test]
    fn tolerations_match_as_the_schedulers_do() {
        for (toleration, tolerated) in [
            (json!({"operator": "Exists"}), true),
            (
                json!({"key": "k", "operator": "Exists", "effect": "NoSchedule"}),
                true,
            ),
            (json!({"key": "k", "value": "v"}), true),
            (json!({"key": "k"}), false),
            (
                json!({"key": "k", "value": "v", "effect": "NoExecute"}),
                false,
            ),
            (json!({"key": "other", "operator": "Exists"}), false),
        ] {
            assert_eq!(
                untolerated(&node(), &[from_value(toleration.clone()).unwrap()]).is_empty(),
                tolerated,
                "{toleration}"
            );
        }
    }

    #[test]
    fn any_one_affinity_term_selects_a_node() {
        let term = |operator, value| {
            json!({
                "matchExpressions": [{"key": "cores", "operator": operator, "values": [value]}],
            })
        };
        for (terms, selected) in [
            (json!([term("Gt", "4")]), true),
            (json!([term("Lt", "4")]), false),
            (json!([{}]), false),
            (json!([{"matchExpressions": [], "matchFields": []}]), false),
            (json!([{}, term("In", "8")]), true),
            (json!([]), false),
            (json!([term("NotIn", "8"), term("In", "8")]), true),
            (
                json!([{
                    "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["m"]}],
                }]),
                false,
            ),
        ] {
            let required = json!({
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms},
            });
            let placement = from_value(json!({"affinity": {"nodeAffinity": required}})).unwrap();
            assert_eq!(selects(&placement, &node()), selected, "{terms}");
        }
    }
}
