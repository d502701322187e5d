//! kubeadm's three types of patch, applied to an outline of the Pod that it writes. The outline
//! lacks most of that Pod, so a path that leads nowhere is made, or passed over, and is no error.

use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Strategic,
    Merge,
    Json,
}

/// False if kubeadm would refuse the patch, or a part of it could not be followed.
pub fn apply(pod: &mut Value, kind: Kind, patch: &Value) -> bool {
    match (kind, patch) {
        (Kind::Json, Value::Array(steps)) => {
            let unfollowed = steps.iter().filter(|it| step(pod, it).is_none());
            unfollowed.count() == 0
        }
        (Kind::Strategic | Kind::Merge, Value::Object(_)) => {
            merge(pod, patch, "", kind);
            true
        }
        _ => false,
    }
}

/// The field by which a strategic patch matches the items of this list.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        _ => None,
    }
}

fn merge(target: &mut Value, patch: &Value, field: &str, kind: Kind) {
    let key = merge_key(field).filter(|_| kind == Kind::Strategic);
    match (patch, key) {
        (Value::Object(fields), _) => {
            let mut merged = match target.take() {
                Value::Object(old) if patch["$patch"] != "replace" => old,
                _ => Map::new(),
            };
            for (name, value) in fields.iter().filter(|it| !it.0.starts_with('$')) {
                if value.is_null() || value["$patch"] == "delete" {
                    merged.remove(name);
                } else {
                    merge(merged.entry(name).or_insert(Value::Null), value, name, kind);
                }
            }
            *target = merged.into();
        }
        (Value::Array(items), Some(key)) => {
            let is_replaced = items.iter().any(|it| it["$patch"] == "replace");
            let mut rest = match target.take() {
                Value::Array(old) if !is_replaced => old,
                _ => vec![],
            };
            // The patch's items come first, which a later step's index depends on.
            let mut merged = vec![];
            for item in items.iter().filter(|it| !it[key].is_null()) {
                let old = rest.iter().position(|it| it[key] == item[key]);
                let mut new = old.map(|at| rest.remove(at)).unwrap_or_default();
                merge(&mut new, item, "", kind);
                merged.extend((item["$patch"] != "delete").then_some(new));
            }
            *target = merged.into_iter().chain(rest).collect();
        }
        _ => *target = patch.clone(),
    }
}

fn step(pod: &mut Value, step: &Value) -> Option<()> {
    /// No field of a Pod lies deeper.
    const DEEPEST: usize = 16;
    let path = Vec::from_iter(step["path"].as_str()?.split('/').skip(1));
    let value = match step["op"].as_str()? {
        "test" => return Some(()),
        "add" | "replace" => Some(&step["value"]),
        "remove" => None,
        _ => return None,
    };
    (path.len() <= DEEPEST).then(|| set(pod, "", &path, value, step["op"] == "add"))
}

fn set(target: &mut Value, field: &str, path: &[&str], value: Option<&Value>, is_added: bool) {
    let Some((&next, rest)) = path.split_first() else {
        *target = value.cloned().unwrap_or_default();
        return;
    };
    let index = next.parse::<usize>().ok();
    if target.is_null() && value.is_some() {
        *target = match index.is_some() || next == "-" {
            true => Value::Array(vec![]),
            false => Map::new().into(),
        };
    }
    match (target, value) {
        (Value::Object(fields), None) if rest.is_empty() => drop(fields.remove(next)),
        (Value::Object(fields), _) if value.is_some() || fields.contains_key(next) => {
            let inner = fields.entry(next).or_insert(Value::Null);
            set(inner, next, rest, value, is_added);
        }
        (Value::Array(items), _) => {
            // In the outline, only these lists have their items where the real Pod has them.
            let is_true_to_life = ["containers", "initContainers", "volumes"].contains(&field);
            let at = index.filter(|at| is_true_to_life && *at < items.len());
            match (at, value, rest) {
                (Some(at), None, []) => drop(items.remove(at)),
                (Some(at), Some(value), []) if is_added => items.insert(at, value.clone()),
                (Some(at), ..) => set(&mut items[at], "", rest, value, is_added),
                (None, Some(value), []) if index == Some(0) => items.insert(0, value.clone()),
                (None, Some(value), []) => items.push(value.clone()),
                (None, ..) => {}
            }
        }
        _ => {}
    }
}
