//! etcd's size against its quota. Full, it refuses every write, while dry runs and `/readyz` pass.

use crate::{
    cluster::Metrics,
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    model::{Object, Outlook::Permanent, Partial, SYSTEM, arguments, container::WithContainers},
};

pub type Member = WithContainers<Partial>;

const DEFAULT_QUOTA: u64 = 2 << 30;
const WARN_AT_PERCENT: u64 = 80;
const RISK_AT_PERCENT: u64 = 90;
/// etcd refuses the write that would reach the quota, so a full one may be just short of it.
const FULL_AT_PERCENT: u64 = 98;
/// A file outgrows its quota by no more than the last writes.
const IMPOSSIBLE_PERCENT: u64 = 110;

/// Of the main cluster. Those of `--etcd-servers-overrides` come after it, with quotas of their own.
pub fn size(metrics: &Metrics) -> Option<u64> {
    metrics
        .samples("apiserver_storage_size_bytes")
        .find(|sample| sample.labels.values().any(|id| *id == "etcd-0"))
        .map(|sample| sample.value as u64)
}

/// None where the Pod does not show it.
fn quota(pod: &Member) -> Option<u64> {
    let etcd = pod.running("etcd")?;
    let start = etcd.start("etcd");
    let setting =
        |flag, variable| arguments::last(&start.arguments, flag).or(etcd.variable(variable));
    // With a file, as on RKE2, etcd ignores its flags.
    if setting("config-file", "ETCD_CONFIG_FILE").is_some() {
        return None;
    }
    let given = setting("quota-backend-bytes", "ETCD_QUOTA_BACKEND_BYTES");
    let given = given.or(start.is_whole.then_some("0"))?;
    Some(match given.parse::<i64>().ok()? {
        0 => DEFAULT_QUOTA,
        // A negative quota is none at all.
        bytes => bytes.try_into().unwrap_or(u64::MAX),
    })
}

/// `pods` are etcd's. The member with the least quota raises the alarm for all.
pub fn nearly_full(size: u64, pods: &[Member]) -> Outcome {
    let known = pods
        .iter()
        .filter_map(|pod| Some((quota(pod)?, &pod.metadata.name)))
        .min();
    let quota = known.map_or(DEFAULT_QUOTA, |(quota, _)| quota);
    let percent = size.saturating_mul(100) / quota;
    if percent < WARN_AT_PERCENT {
        return Outcome::default();
    }
    let mebibytes = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let (size, quota) = (mebibytes(size), mebibytes(quota));
    if known.is_none() && percent >= IMPOSSIBLE_PERCENT {
        return Outcome::noting(format!(
            "etcd's quota: with {size} it has more than the default, and no Pod shows how much"
        ));
    }
    let whose = if known.is_some() {
        "its"
    } else {
        "the default"
    };
    let message =
        format!("etcd has used {percent}% of {whose} quota, at which it refuses every write.");
    let finding = Finding::blocker(Code::EtcdNearlyFull, Permanent, message)
        .seen(format!("apiserver_storage_size_bytes is {size}, of {quota}."))
        .remedy("Defragment each member in turn, and lift any alarm. If it stays as large, delete objects or raise --quota-backend-bytes.")
        .command("etcdctl defrag")
        .command("etcdctl alarm disarm");
    let finding = match known {
        Some((_, pod)) => finding.about(Object::within("Pod", SYSTEM, pod)),
        None => finding,
    };
    match percent {
        ..RISK_AT_PERCENT => finding.demoted(Harmless, "it has room for the upgrade's writes"),
        _ if known.is_none() => {
            finding.demoted(Doubtful, "no Pod shows etcd's quota, which may be larger")
        }
        RISK_AT_PERCENT..FULL_AT_PERCENT => finding.demoted(Doubtful, "it still takes writes"),
        _ => finding,
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_a_known_quota_blocks() {
        const GIB: u64 = 1 << 30;
        let with = |words: &[&str]| json!({"command": words});
        let (stock, small) = (with(&["etcd"]), with(&["--quota-backend-bytes=1000"]));
        let variable = json!({"env": [{"name": "ETCD_QUOTA_BACKEND_BYTES", "value": "1000"}]});
        for (size, containers, expected) in [
            (GIB, vec![stock.clone()], ""),
            (2 * GIB, vec![stock.clone()], "blocker"),
            (799, vec![small.clone()], ""),
            (800, vec![small.clone()], "warning"),
            (899, vec![small.clone()], "warning"),
            (900, vec![small.clone()], "risk"),
            (979, vec![small.clone()], "risk"),
            (980, vec![small.clone()], "blocker"),
            (1200, vec![stock, small], "blocker"),
            (
                1000,
                vec![with(&["--quota-backend-bytes", "1000"])],
                "blocker",
            ),
            (
                1000,
                vec![with(&["sh", "-c", "etcd --quota-backend-bytes=1000"])],
                "blocker",
            ),
            (
                2 * GIB,
                vec![with(&["sh", "-c", "etcd --quota-backend-bytes=8589934592"])],
                "",
            ),
            (2 * GIB, vec![with(&["/start.sh"])], "risk"),
            (1000, vec![variable], "blocker"),
            (
                2 * GIB,
                vec![with(&["--quota-backend-bytes=8589934592"])],
                "",
            ),
            (2 * GIB, vec![with(&["--quota-backend-bytes=0"])], "blocker"),
            (2 * GIB, vec![with(&["--quota-backend-bytes=-1"])], ""),
            (
                2 * GIB,
                vec![with(&["--quota-backend-bytes=$(QUOTA)"])],
                "risk",
            ),
            (2 * GIB, vec![with(&["--config-file=/etcd/config"])], "risk"),
            (GIB, vec![], ""),
            (17 * GIB / 10, vec![], "warning"),
            (2 * GIB, vec![], "risk"),
            (3 * GIB, vec![], "note"),
        ] {
            let pod = |container: &Value| {
                let both = [
                    json!({"name": "sidecar"}),
                    container.clone().with("name: etcd"),
                ];
                typed(json!({"metadata": {}, "spec": {"containers": both}}))
            };
            let pods: Vec<Member> = containers.iter().map(pod).collect();
            let outcome = nearly_full(size, &pods);
            let severities = outcome.findings.iter().map(|it| match it.risk {
                true => "risk".to_owned(),
                false => it.severity.to_string(),
            });
            let notes = outcome.notes.iter().map(|_| "note".to_owned());
            let found: String = severities.chain(notes).collect();
            assert_eq!(found, expected, "{size} {containers:?}");
        }
    }
}
