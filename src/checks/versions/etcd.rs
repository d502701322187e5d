//! The step that kubeadm, K3s or RKE2 makes etcd take. None of them checks anything about it.

use std::{rc::Rc, time::Duration};

use jiff::Timestamp;

use crate::{
    findings::{
        Code, Finding,
        Grounds::{Doubtful, Harmless},
        Outcome,
    },
    knowledge::{
        Upgrade,
        k3s::{Bundle, Setup},
        kubeadm::{ClusterConfiguration, stored::KUBEADM},
    },
    model::{
        Distribution, Node, Object,
        Outlook::Permanent,
        Partial, SYSTEM, age,
        container::WithContainers,
        version::{Version, numbers},
    },
    releases::Release,
    text::excerpt,
};

const MAY_BE_LEFT: &str = "kubeadm leaves etcd alone under --etcd-upgrade=false";

/// From here on a learner's promotion is stored where 3.6 looks for it.
const KEEPS_PROMOTIONS: [u32; 3] = [3, 5, 20];
/// From here on etcd repairs the list of members that 3.6 goes by.
const REPAIRS_MEMBERS: [u32; 3] = [3, 5, 26];
/// The last 3.5 that K3s and RKE2 bundle, which is what their makers advise.
const LAST_BUNDLED: &str = "3.5.26";
/// A node that joined later than this may have taken another's place.
const FOUNDING: Duration = Duration::from_hours(24);

pub type Pod = WithContainers<Partial>;

/// Whether the control plane's nodes are those that it began with, when its first objects were
/// `stored`.
pub fn is_as_founded(stored: Option<Timestamp>, nodes: &[Rc<Node>]) -> bool {
    let control_plane = nodes
        .iter()
        .filter(|it| it.is_control_plane() || it.is_etcd());
    let joined = control_plane.filter_map(|node| node.metadata.creation_timestamp);
    let first = stored.and_then(|stored| joined.clone().chain([stored]).min());
    (first.zip(joined.max())).is_some_and(|(first, last)| age(last, first) <= FOUNDING)
}

/// `pods` are etcd's. The kubeadm of a step `before` will have upgraded them, and written them anew.
pub fn judge(
    before: Option<&Release>,
    release: &Release,
    configuration: &ClusterConfiguration,
    pods: &[Pod],
    is_as_founded: bool,
) -> Outcome {
    if pods.is_empty() || configuration.has_external_etcd() {
        return Outcome::noting("etcd's version: kubeadm runs no etcd here");
    }
    let pinned = configuration.text("etcd.local.imageTag");
    let next = pinned.unwrap_or(&release.kubeadm.images.etcd);
    let installed = before.map(|it| pinned.unwrap_or(&it.kubeadm.images.etcd));
    let members = pods.iter().map(|pod| {
        let tag = pod.tag_of("etcd");
        let member = Member {
            is_on: &|flag| {
                let variable = format!("ETCD_{}", flag.replace('-', "_").to_uppercase());
                let etcd = pod.running("etcd");
                etcd.and_then(|it| it.setting(flag, &variable)).is_some_and(|it| it != "false")
            },
            has_peers: pods.len() > 1,
            is_as_founded,
        };
        let step = Step {
            tool: Distribution::Kubeadm,
            object: Object::within("Pod", SYSTEM, &pod.metadata.name),
            // kubeadm never takes etcd back.
            tag: installed.filter(|it| numbers(it) > numbers(tag)).unwrap_or(tag),
            next,
            advised: release.facts.etcd_advised_before.as_deref(),
        };
        let mut outcome = member.step(release, step, |first| {
            format!("Take a snapshot of etcd. Then upgrade each member to {first} before Kubernetes, by changing the image in its static Pod's manifest.")
        });
        outcome.extend(misread(pod, next).filter(|_| before.is_none()));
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
    let (result, grounds, reason) = match numbers(first) {
        None => ("stop, since that is no version", Doubtful, MAY_BE_LEFT),
        version if version > numbers(next) => (
            "leave etcd as it is, since that looks newer",
            Harmless,
            "the rest of the upgrade goes on",
        ),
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
        .demoted(grounds, reason)
        .remedy("List etcd's own container first in its static Pod's manifest.");
    Some(finding)
}

/// What decides the faults that a member can meet.
struct Member<'a> {
    /// Whether it runs with a flag that is true or false.
    is_on: &'a dyn Fn(&str) -> bool,
    has_peers: bool,
    is_as_founded: bool,
}

impl Member<'_> {
    /// Which of the faults behind etcd's advice it can meet on its way from the version `from`.
    fn danger(&self, release: &Release, from: [u32; 3]) -> Option<&'static str> {
        if from[..2] != REPAIRS_MEMBERS[..2] {
            let before = Release::of(release.minor - 1);
            let kubeadms = before.and_then(|it| numbers(&it.kubeadm.images.etcd));
            return (self.has_peers && kubeadms.is_none_or(|it| from < it)).then_some(
                "It is older than kubeadm's own, and may not work beside members of the next minor.",
            );
        }
        if (self.is_on)("enable-v2") {
            Some("It serves the v2 API, and 3.6 does not start on such data.")
        } else if from >= REPAIRS_MEMBERS {
            None
        } else if self.has_peers && from < KEEPS_PROMOTIONS {
            Some(
                "Members that joined as learners, as they do by default, become learners again under 3.6.",
            )
        } else if (self.is_on)("unsafe-no-sync") {
            Some("It runs with --unsafe-no-sync, so removed members may come back under 3.6.")
        } else {
            (!self.is_as_founded).then_some(
                "A control-plane node may have replaced another, and removed members can come back under 3.6.",
            )
        }
    }

    /// `remedy` is told the version to pass through.
    fn step(&self, release: &Release, step: Step, remedy: impl Fn(&str) -> String) -> Outcome {
        let Step {
            tool,
            object,
            tag,
            next,
            advised,
        } = step;
        let step = format!("from \"{}\" to \"{}\"", excerpt(tag), excerpt(next));
        let (Some(from), Some(to)) = (numbers(tag), numbers(next)) else {
            return Outcome::unjudged("etcd's step is not known", format!("{object} goes {step}"));
        };
        let missed = advised
            .filter(|it| numbers(it).is_some_and(|floor| floor[..2] == from[..2] && from < floor));
        let (why, first, danger) = match (to[1].saturating_sub(from[1]), missed) {
            (0, _) | (1, None) => return Outcome::default(),
            (1, Some(advised)) => (
                format!("etcd advises {advised} or later before that step"),
                advised.to_owned(),
                self.danger(release, from),
            ),
            _ => (
                "etcd cannot skip a minor".into(),
                format!("the last {}.{}", from[0], from[1] + 1),
                Some(
                    "A member does not start beside a cluster or on data that is two minors older.",
                ),
            ),
        };
        let (tool, doubt) = match tool {
            Distribution::Kubeadm => (
                "kubeadm".into(),
                "kubeadm does not check it, and leaves etcd alone under --etcd-upgrade=false",
            ),
            other => (other.to_string(), "not every such cluster meets that fault"),
        };
        let message = format!("{tool} will take etcd {step}, and {why}.");
        Finding::blocker(Code::EtcdVersionRisk, Permanent, message)
            .about(object)
            .concerning(format!("the step to {}.{}", to[0], to[1]))
            .seen(danger.unwrap_or_default())
            .demoted(Doubtful, doubt)
            .demoted_if(danger.is_none(), Harmless, "this cluster shows no sign of the faults behind that advice; follow it all the same if etcd was ever restored or forced into a new cluster")
            .remedy(remedy(&first))
            .into()
    }
}

struct Step<'a> {
    tool: Distribution,
    object: Object,
    tag: &'a str,
    next: &'a str,
    advised: Option<&'a str>,
}

/// For K3s and RKE2, whose releases each bundle an etcd. `members` are the nodes that run it.
pub fn embedded(
    upgrade: &Upgrade,
    release: &Release,
    members: &[Rc<Node>],
    is_as_founded: bool,
) -> Outcome {
    let tool = upgrade.distribution;
    let Some(next) = Bundle::of_target(upgrade) else {
        return Outcome::unjudged(
            "etcd's step is not known",
            format!("there is no table for that {tool}"),
        );
    };
    let of_node = |node: &Rc<Node>| {
        let setup = Setup::of_node(node).and_then(Result::ok);
        if setup
            .as_ref()
            .is_some_and(|it| it.value("etcd-image").is_some())
        {
            return Outcome::noting("etcd's version: etcd-image pins it");
        }
        let version = &node.status.node_info.kubelet_version;
        let Some(now) = Bundle::of(tool, version) else {
            // Before the oldest table every release had 3.5, and so has that table's.
            return match version.parse::<Version>() {
                Ok(it) if it.minor < Release::OLDEST => Outcome::default(),
                _ => Outcome::unjudged(
                    "etcd's step is not known",
                    format!("there is no table for \"{}\"", excerpt(version)),
                ),
            };
        };
        let given = Vec::from_iter(setup.iter().flat_map(|it| it.arguments("etcd-arg")));
        let member = Member {
            is_on: &|flag| {
                given
                    .iter()
                    .any(|(it, _)| it.name == flag && it.value != "false")
            },
            has_peers: members.len() > 1,
            is_as_founded,
        };
        let advised = match now.etcd.starts_with("3.5.") {
            true => Some(LAST_BUNDLED),
            false => release.facts.etcd_advised_before.as_deref(),
        };
        let step = Step {
            tool,
            object: node.object(),
            tag: &now.etcd,
            next: &next.etcd,
            advised,
        };
        member.step(release, step, |first| {
            let minor = version.parse::<Version>().map_or(0, |it| it.minor);
            let through = numbers(first).and_then(|it| Bundle::first_with_etcd(tool, minor, it));
            let through = through.map(|it| format!(", such as the last build of {it}"));
            format!("Take a snapshot of etcd, and first bring every server to a release with etcd {first}{}.", through.unwrap_or_default())
        })
    };
    members.iter().map(of_node).collect()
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
            let outcome = judge(
                None,
                Release::of(34).unwrap(),
                &Default::default(),
                &[typed(pod)],
                true,
            );
            let said = String::from_iter(outcome.findings.into_iter().map(|it| it.message));
            assert!(
                said.contains(expected) && said.is_empty() == expected.is_empty(),
                "{images:?}: {said}"
            );
        }
    }

    #[test]
    fn a_missed_patch_is_a_risk_where_its_fault_can_occur() {
        for (tag, target, members, flag, is_as_founded, is_risk) in [
            ("3.5.21-0", 34, 3, "", true, false),
            ("3.5.21-0", 34, 3, "", false, true),
            ("3.5.24-0", 34, 1, "", false, true),
            ("3.5.26-0", 34, 3, "", false, false),
            ("3.5.16-0", 34, 1, "", true, false),
            ("3.5.16-0", 34, 3, "", true, true),
            ("3.5.26-0", 34, 1, "--enable-v2=true", true, true),
            ("3.5.26-0", 34, 1, "--enable-v2", true, true),
            ("3.5.26-0", 34, 1, "--enable-v2=false", true, false),
            ("3.5.21-0", 34, 1, "--unsafe-no-sync", true, true),
            ("3.4.13-0", 34, 1, "", true, true),
            ("3.6.8-0", 37, 3, "", false, false),
            ("3.6.5-0", 37, 3, "", true, true),
            ("3.6.5-0", 37, 1, "", true, false),
        ] {
            let etcd = json!({"image": format!("etcd:{tag}"), "command": ["etcd", flag]});
            let pod = pod("etcd-a", "a", "etcd").with_at("/spec/containers/0", etcd);
            let pods = Vec::from_iter((0..members).map(|_| typed(pod.clone())));
            let release = Release::of(target).unwrap();
            let found = judge(None, release, &Default::default(), &pods, is_as_founded).findings;
            assert_eq!(found[0].risk, is_risk, "{members} of {tag} {flag}");
        }
    }

    #[test]
    fn embedded_etcd_goes_by_the_release_and_meets_the_same_faults() {
        for (now, target, count, argument, is_as_founded, expected) in [
            ("v1.33.4+k3s1", "v1.34.3+k3s1", 3, "", false, "risk 1.33.7"),
            (
                "v1.33.4+k3s1",
                "v1.34.3+k3s1",
                3,
                "",
                true,
                "warning 1.33.7",
            ),
            (
                "v1.33.4+k3s1",
                "1.34",
                1,
                "--etcd-arg=unsafe-no-sync=true",
                true,
                "risk 1.33.7",
            ),
            ("v1.33.7+k3s1", "1.34", 3, "", false, "risk 1.33.7"),
            ("v1.33.7+k3s3", "1.34", 3, "", false, ""),
            ("v1.33.4+k3s1", "v1.33.10+k3s1", 3, "", false, ""),
            ("v1.33.4+k3s1", "v1.33.13+k3s2", 3, "", false, "risk 1.33.7"),
            (
                "v1.32.3+rke2r1",
                "v1.33.11+rke2r1",
                3,
                "",
                true,
                "risk 1.32.11",
            ),
            ("v1.32.3+rke2r1", "1.33", 3, "--etcd-image=mine", true, ""),
            ("v1.29.9+k3s1", "1.30", 3, "", false, ""),
            ("v1.36.1+k3s1", "1.37", 3, "", true, "risk 1.36.2"),
            ("v1.36.2+k3s1", "1.37", 3, "", true, ""),
        ] {
            let options = json!({"target_version": target});
            let settings = crate::settings::Settings::new(options.as_object().unwrap()).unwrap();
            let mut upgrade = Upgrade::new(&settings, None);
            upgrade.distribution = Distribution::marked(|it| now.contains(it)).unwrap();
            let member = node("a").with(json!({
                "metadata": {"annotations": {"k3s.io/node-args": json!(["server", argument]).to_string()}},
                "status": {"nodeInfo": {"kubeletVersion": now}},
            }));
            let members = Vec::from_iter((0..count).map(|_| typed(member.clone())));
            let release = Release::of(upgrade.to.unwrap().minor).unwrap();
            let outcome = embedded(&upgrade, release, &members, is_as_founded);
            assert!(outcome.gaps.is_empty(), "{outcome:?}");
            let gist = outcome.findings.first().map(|it| {
                let through = it.remedy.advice.rsplit(' ').next().unwrap();
                format!("{} {}", it.label(), through.trim_end_matches('.'))
            });
            assert_eq!(gist.unwrap_or_default(), expected, "{now} to {target}");
        }
    }

    #[test]
    fn a_node_that_joined_late_may_have_replaced_another() {
        const YEAR: i64 = 60 * 24 * 365;
        for (stored, joined, expected) in [
            (Some(YEAR), [YEAR, YEAR - 60], true),
            (Some(YEAR), [YEAR, 60], false),
            (Some(YEAR), [60, 60], false),
            (Some(60), [YEAR, 60], false),
            (None, [YEAR, YEAR], false),
        ] {
            let since = |minutes| json!({"metadata": {"creationTimestamp": minutes_ago(minutes)}});
            let [one, other] = joined.map(|it| node("a").with(control_plane()).with(since(it)));
            let nodes = [one, other, node("worker").with(since(1))].map(typed);
            let found = is_as_founded(stored.map(minutes_ago), &nodes);
            assert_eq!(found, expected, "{stored:?} {joined:?}");
        }
    }

    #[test]
    fn a_later_step_starts_from_the_etcd_of_the_one_before() {
        for (tag, pinned, target, expected) in [
            ("3.5.15-0", "", 34, "from \"3.5.21\""),
            ("3.5.15-0", "", 35, ""),
            ("3.5.15-0", "", 37, "from \"3.6.8\""),
            ("3.5.32-0", "", 34, ""),
            ("3.5.15-0", "3.6.4-0", 34, ""),
        ] {
            let image = json!({"image": format!("etcd:{tag}")});
            let pod = typed(pod("etcd-a", "a", "etcd").with_at("/spec/containers/0", image));
            let stored = ClusterConfiguration(json!({"etcd": {"local": {"imageTag": pinned}}}));
            let (before, release) = (Release::of(target - 1), Release::of(target).unwrap());
            let found = judge(before, release, &stored, &[pod], true).findings;
            let said = String::from_iter(found.into_iter().map(|it| it.message));
            assert!(
                said.contains(expected) && said.is_empty() == expected.is_empty(),
                "{tag} for 1.{target}: {said}"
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
                None,
                Release::of(target).unwrap(),
                &ClusterConfiguration(configuration),
                &[typed(pod)],
                true,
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
