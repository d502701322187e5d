//! The step that kubeadm makes etcd take. kubeadm itself checks nothing about it.

use crate::{
    findings::{Code, Finding, Grounds::Doubtful, Outcome},
    knowledge::kubeadm::{ClusterConfiguration, stored::KUBEADM},
    model::{
        Object, Outlook::Permanent, Partial, SYSTEM, container::WithContainers, version::numbers,
    },
    releases::Release,
    text::excerpt,
};

const MAY_BE_LEFT: &str = "kubeadm leaves etcd alone under --etcd-upgrade=false";

pub type Pod = WithContainers<Partial>;

/// `pods` are etcd's.
pub fn judge(release: &Release, configuration: &ClusterConfiguration, pods: &[Pod]) -> Outcome {
    if pods.is_empty() || configuration.has_external_etcd() {
        return Outcome::noting("etcd's version: kubeadm runs no etcd here");
    }
    let pinned = configuration.text("etcd.local.imageTag");
    let next = pinned.unwrap_or(&release.kubeadm.images.etcd);
    let members = pods.iter().map(|pod| {
        let mut outcome = member(release, pod, next);
        outcome.extend(misread(pod, next));
        outcome
    });
    members
        .chain(too_old(release, next).map(Outcome::from))
        .collect()
}

fn too_old(release: &Release, pinned: &str) -> Option<Finding> {
    let oldest = release.facts.etcd_oldest.as_deref()?;
    let message = format!(
        "etcd is pinned to \"{}\", which will not start with the flags that kubeadm 1.{} writes.",
        excerpt(pinned),
        release.minor
    );

    let finding = Finding::blocker(Code::EtcdVersionRisk, Permanent, message)
        .demoted(Doubtful, MAY_BE_LEFT)
        .remedy(format!(
            "Remove etcd.local.imageTag, or set it to {oldest} or later."
        ))
        .culprit(KUBEADM.object(), "edit");
    (numbers(pinned)? < numbers(oldest)?).then_some(finding)
}

/// kubeadm takes the tag of the first container for etcd's version.
fn misread(pod: &Pod, next: &str) -> Option<Finding> {
    let first = Some(pod.first_tag()).filter(|it| *it != pod.tag_of("etcd"))?;
    let result = match numbers(first) {
        None => "stop, since that is no version",
        version if version > numbers(next) => "leave etcd as it is, since that looks newer",
        _ => return None,
    };
    let object = Object::within("Pod", SYSTEM, &pod.metadata.name);
    let message = format!(
        "kubeadm will take \"{}\", the tag of the first container of {object}, for etcd's, and {result}.",
        excerpt(first)
    );
    let finding = Finding::blocker(Code::EtcdVersionRisk, Permanent, message)
        .about(object)
        .concerning("first container")
        .demoted(Doubtful, MAY_BE_LEFT)
        .remedy("List etcd's own container first in its static Pod's manifest.");
    Some(finding)
}

fn member(release: &Release, pod: &Pod, next: &str) -> Outcome {
    let object = Object::within("Pod", SYSTEM, &pod.metadata.name);
    let tag = pod.tag_of("etcd");
    let step = format!("from \"{}\" to \"{}\"", excerpt(tag), excerpt(next));
    let (Some(from), Some(to)) = (numbers(tag), numbers(next)) else {
        return Outcome::unjudged("etcd's step is not known", format!("{object} goes {step}"));
    };
    let advised = release.facts.etcd_advised_before.as_deref();
    let missed = advised
        .filter(|it| numbers(it).is_some_and(|floor| floor[..2] == from[..2] && from < floor));
    let (why, first) = match (to[1].saturating_sub(from[1]), missed) {
        (0, _) | (1, None) => return Outcome::default(),
        (1, Some(advised)) => (
            format!("etcd advises {advised} or later before that step"),
            advised.to_owned(),
        ),
        _ => (
            "etcd cannot skip a minor".into(),
            format!("the last {}.{}", from[0], from[1] + 1),
        ),
    };
    let message = format!("kubeadm will take etcd {step}, and {why}.");
    Finding::blocker(Code::EtcdVersionRisk, Permanent, message)
        .about(object)
        .demoted(Doubtful, "kubeadm does not check it, and leaves etcd alone under --etcd-upgrade=false")
        .remedy(format!("Take a snapshot of etcd, and bring each member to {first} first, by the image in its static Pod's manifest."))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_step_is_etcds_own_and_kubeadm_reads_the_first_container() {
        for (images, expected) in [
            (["etcd:3.6.4-0", "backup:latest"], ""),
            (["backup:3.4.0", "etcd:3.6.4-0"], ""),
            (["backup:3.6.4", "etcd:3.5.16-0"], "advises"),
            (["backup:latest", "etcd:3.6.4-0"], "and stop"),
            (["backup:v9.0.0", "etcd:3.6.4-0"], "leave etcd"),
        ] {
            let containers = images.map(|image| json!({"image": image}));
            let pod = pod("etcd-a", "a", "etcd").with(json!({"spec": {"containers": containers}}));
            let outcome = judge(Release::of(34).unwrap(), &Default::default(), &[typed(pod)]);
            let said = String::from_iter(outcome.findings.into_iter().map(|it| it.message));
            assert!(
                said.contains(expected) && said.is_empty() == expected.is_empty(),
                "{images:?}: {said}"
            );
        }
    }

    #[test]
    fn only_a_new_minor_is_a_step() {
        let pinned = |tag: &str| json!({"etcd": {"local": {"imageTag": tag}}});
        for (tag, target, configuration, expected) in [
            ("3.5.16-0", 33, json!({}), "fine"),
            ("3.5.16-0", 34, json!({}), "advises 3.5.32"),
            ("3.5.32-0", 34, json!({}), "fine"),
            ("3.6.4-0", 34, json!({}), "fine"),
            ("3.6.4-0", 33, json!({}), "fine"),
            ("3.4.13-0", 33, json!({}), "fine"),
            ("3.4.13-0", 34, json!({}), "cannot skip"),
            ("3.6.8-0", 37, json!({}), "advises 3.6.11"),
            ("v3.5.16", 34, pinned("v3.5.16"), "fine"),
            ("v3.5.16", 35, pinned("v3.6.6"), "advises 3.5.32"),
            ("3.5.16-0", 34, json!({"etcd": {"external": {}}}), "fine"),
            ("v3.5.32", 35, pinned("v3.5.32"), "fine"),
            ("v3.5.32", 36, pinned("v3.5.32"), "will not start"),
            ("v3.6.6", 36, pinned("v3.6.6"), "fine"),
            ("latest", 34, json!({}), "not known"),
        ] {
            let pod = pod("etcd-a", "a", "etcd").with_at(
                "/spec/containers/0",
                json!({"image": format!("etcd:{tag}")}),
            );
            let outcome = judge(
                Release::of(target).unwrap(),
                &ClusterConfiguration(configuration),
                &[typed(pod)],
            );
            let message = outcome.findings.first().map(|it| &it.message);
            let said = message
                .cloned()
                .or(outcome.gaps.first().map(ToString::to_string))
                .unwrap_or("fine".into());
            assert!(said.contains(expected), "{tag} for 1.{target}: {said}");
        }
    }
}
