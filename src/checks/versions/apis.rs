//! APIs that a server was asked for, and that the target no longer serves.

use std::collections::BTreeMap;

use crate::{
    findings::{Code, Finding},
    model::{Outlook::Permanent, version::Version},
    releases::Release,
    text::excerpt,
};

pub const METRIC: &str = "apiserver_requested_deprecated_apis";

/// Judges one sample of the metric, for the minor `target`.
pub fn removed(target: u32, labels: &BTreeMap<&str, &str>) -> Option<Finding> {
    let label = |name| labels.get(name).copied().unwrap_or_default();
    // Empty for what is deprecated and stays, such as Endpoints, and for custom resources.
    let announced: Version = label("removed_release").parse().ok()?;
    let group_version = format!("{}/{}", label("group"), label("version"));
    let api = (group_version.trim_start_matches('/'), label("resource"));
    // A removal can come sooner or later than the running server has it.
    let is_due = announced.minor <= target;
    let is_removed = Release::of(target).map_or(is_due, |release| {
        release.removed_resources().any(|it| it == api) || is_due && !release.serves(api.0, api.1)
    });
    is_removed.then(|| {
        let api = excerpt(&format!("{} of {}", api.1, api.0));
        let message = format!("Something still asks for {api}, which 1.{target} does not serve.");
        Finding::note(Code::ApiRemoved, Permanent, message)
            .concerning(api)
            .seen(format!("The server's metric {METRIC} has it. One request since the server started is enough, and only a restart clears it."))
            .remedy("Find the client in the audit log, by the annotation k8s.io/deprecated, and move it to an API that stays. Then waive this finding, which remains until that API server restarts.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_decides_and_beyond_it_the_servers_own_date() {
        const FLOW: &str = "flowcontrol.apiserver.k8s.io";
        for (group, version, resource, announced, target, expected) in [
            (FLOW, "v1beta3", "flowschemas", "1.32", 31, false),
            (FLOW, "v1beta3", "flowschemas", "1.32", 32, true),
            (FLOW, "v1beta3", "flowschemas", "1.32", 33, true),
            (FLOW, "v1beta3", "flowschemas", "1.35", 32, true),
            (FLOW, "v1beta3", "flowschemas", "1.31", 31, false),
            ("", "v1", "endpoints", "", 34, false),
            ("", "v1", "endpoints", "", 60, false),
            ("later.k8s.io", "v1beta1", "things", "1.60", 60, true),
            ("later.k8s.io", "v1beta1", "things", "1.61", 60, false),
        ] {
            let labels = [
                ("group", group),
                ("version", version),
                ("resource", resource),
                ("removed_release", announced),
            ];
            assert_eq!(
                removed(target, &labels.into()).is_some(),
                expected,
                "{labels:?} for 1.{target}"
            );
        }
    }
}
