//! Admission policies: each way in which one refuses kubeadm's Job, and each look-alike.

use crate::support::*;

#[test]
fn a_denial_is_permanent() {
    let ns = Cluster::shared().namespace("denied");
    ns.enforce(&bound(policy(&ns.name, &["jobs"], "false")));
    ns.check(json!({}))
        .blocked_by("policy_denied")
        .outlook("permanent")
        .culprit(&ns.name);
}
