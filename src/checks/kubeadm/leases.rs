//! Whether the controller-manager and the scheduler have a leader.
//!
//! A Lease's `renewTime` is by its holder's clock, and the time in its `managedFields` by that of
//! the server that the holder talks to. Both may be wrong, so only watching it shows a loss.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;

use crate::{
    findings::{Code, Finding},
    model::{
        Object,
        Outlook::{Transient, Unknown},
        SYSTEM, age,
    },
    text::span,
};

/// A component that lost its Lease is restarted, with a back-off, well within this.
const LEADER_RETURNS_WITHIN: Duration = Duration::from_secs(300);

pub enum Leadership {
    Held,
    Lost(Finding),
    /// Lost, unless it is renewed within `watch`.
    InDoubt {
        finding: Finding,
        watch: Duration,
    },
}

pub fn leadership(lease: &Lease, now: Timestamp) -> Leadership {
    judge(lease, now).unwrap_or(Leadership::Held)
}

fn judge(lease: &Lease, now: Timestamp) -> Option<Leadership> {
    let name = lease.metadata.name.as_deref();
    let name = name.filter(|name| ["kube-controller-manager", "kube-scheduler"].contains(name))?;
    let spec = lease.spec.as_ref()?;
    let seconds = spec
        .lease_duration_seconds
        .and_then(|seconds| seconds.try_into().ok());
    let term = Duration::from_secs(seconds.unwrap_or(15));
    let writes = lease.metadata.managed_fields.iter().flatten();
    let unwritten = writes
        .filter_map(|write| Some(age(now, write.time.as_ref()?.0)))
        .min();
    let silence = age(now, spec.renew_time.as_ref()?.0).max(unwritten.unwrap_or_default());
    let outlook = if silence < LEADER_RETURNS_WITHIN {
        Transient
    } else {
        Unknown
    };
    let message = format!("No {name} is leading, so a Job would not run.");
    let finding = Finding::blocker(Code::LeaderLeaseStale, outlook, message)
        .about(Object::within("Lease", SYSTEM, name))
        .seen(format!("Its Lease, which lasts {}, was last renewed {} ago, by the server's clock.", span(term), span(silence)))
        .remedy(format!("If it lasts, read the log of {name}; if that runs without leader election, delete the Lease."))
        .command(format!("kubectl -n {SYSTEM} logs -l component={name}"));
    if spec.holder_identity.as_deref() == Some("") {
        return Some(Leadership::Lost(finding));
    }
    // By default a leader renews every 2 s of its 15.
    (silence > term).then(|| Leadership::InDoubt {
        finding,
        watch: term / 4,
    })
}

pub fn is_renewal(earlier: &Lease, later: &Lease) -> bool {
    let renewed = |lease: &Lease| {
        let spec = lease
            .spec
            .as_ref()
            .filter(|spec| spec.holder_identity.as_deref() != Some(""))?;
        Some(spec.renew_time.as_ref()?.0)
    };
    renewed(later).is_some() && renewed(later) != renewed(earlier)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_clock_only_raises_doubt() {
        let now: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
        let ago = |seconds| now - jiff::SignedDuration::from_secs(seconds);
        for (name, holder, renewed, written, expected) in [
            ("kube-scheduler", "a", 2, Some(2), "held"),
            ("kube-scheduler", "a", 2, None, "held"),
            ("kube-scheduler", "a", 22, Some(2), "in doubt"),
            ("kube-scheduler", "a", 22, None, "in doubt"),
            ("kube-scheduler", "a", 22, Some(22), "in doubt"),
            ("kube-controller-manager", "a", -600, Some(22), "in doubt"),
            ("kube-scheduler", "", 2, Some(2), "lost"),
            ("some-operator", "a", 22, Some(22), "held"),
        ] {
            let lease = json!({
                "metadata": {"name": name, "managedFields": [{"time": written.map(ago)}]},
                "spec": {"holderIdentity": holder, "renewTime": format!("{:.6}", ago(renewed))},
            });
            let verdict = match leadership(&from_value(lease.clone()).unwrap(), now) {
                Leadership::Held => "held",
                Leadership::Lost(_) => "lost",
                Leadership::InDoubt { .. } => "in doubt",
            };
            assert_eq!(verdict, expected, "{lease}");
        }
    }
}
