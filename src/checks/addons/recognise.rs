//! Which add-ons run, and at which versions, by their images, names and labels.

use std::collections::BTreeSet;

use crate::{
    model::{
        Image, Labels, Meta, Object, Pod, Target, Workload,
        span::{self, LAST, Numbers},
    },
    settings::AddonTable,
};

const NAME_LABELS: [&str; 4] = ["app.kubernetes.io/name", "app", "k8s-app", "name"];
const VERSION_LABEL: &str = "app.kubernetes.io/version";
/// What a mesh may add to any Pod: Istio's and Linkerd's.
const PROXIES: [&str; 2] = ["proxyv2", "proxy"];
/// What follows the name of an image that is built for one kind of machine.
const BUILDS: [&str; 3] = ["-amd64", "-arm64", "-fips"];
const PRERELEASES: [&str; 6] = ["-alpha", "-beta", "-rc", "-pre", "-dev", "-0.dev"];

/// A workload, as it is stored or as one of its Pods shows it.
pub struct Runner<'a> {
    /// The kind and the name of the workload.
    owner: (&'a str, &'a str),
    /// The kind and the metadata of what was read.
    seen: (&'a str, &'a Meta),
    pod_labels: &'a Labels,
    images: Vec<Image<'a>>,
}

impl<'a> Runner<'a> {
    pub fn of_workload(kind: &'a str, workload: &'a Workload) -> Option<Self> {
        let template = &workload.spec.template;
        let is_off = workload.is_parked() || (kind == "Deployment" && workload.wanted() == 0);
        (!is_off && workload.metadata.deletion_timestamp.is_none()).then(|| Self {
            owner: (kind, &workload.metadata.name),
            seen: (kind, &workload.metadata),
            pod_labels: &template.metadata.labels,
            images: Vec::from_iter(template.spec.containers.iter().map(|it| it.image())),
        })
    }

    /// One for the Pods that are alike. A Job runs a tool, and no add-on.
    pub fn of_pods(pods: impl Iterator<Item = &'a Pod>) -> impl Iterator<Item = Self> {
        let mut met = BTreeSet::new();
        pods.filter_map(move |pod| {
            let (metadata, owner) = (&pod.metadata, pod.workload());
            let stays = !pod.spec.may_end && !pod.is_finished();
            let stays = stays && metadata.deletion_timestamp.is_none();
            (stays && met.insert((&metadata.namespace, owner, &pod.spec.images))).then(|| Self {
                owner,
                seen: ("Pod", metadata),
                pod_labels: &metadata.labels,
                images: pod.spec.images.split(' ').map(Image::parse).collect(),
            })
        })
    }

    fn label(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let both = [self.pod_labels, &self.seen.1.labels].map(|it| it.get(key));
        both.into_iter().flatten().map(String::as_str)
    }

    /// A chart may put its release's name in front.
    fn is_called(&self, name: &str) -> bool {
        let labelled = NAME_LABELS.iter().flat_map(|key| self.label(key));
        // A loose Pod's own name may end in an ordinal, or in two hashes.
        let cut = |it: &&'a str| Some(it.rsplit_once('-')?.0);
        let stems = std::iter::successors(Some(self.owner.1), cut);
        let own = stems.take(if self.owner.0 == "Pod" { 3 } else { 1 });
        labelled.chain(own).any(|it| ends_in(it, name, '-'))
    }
}

/// `text` is `end`, or has it after a `joint`.
fn ends_in(text: &str, end: &str, joint: char) -> bool {
    text.strip_suffix(end)
        .is_some_and(|start| start.is_empty() || start.ends_with(joint))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddonVersion {
    pub numbers: Numbers,
    /// Such as "-rc". Makers speak only of releases.
    pub stage: Option<&'static str>,
}

impl AddonVersion {
    /// Any other suffix, such as `-distroless`, names a build of that release.
    fn parse(tag: &str) -> Option<Self> {
        let (release, suffix) = tag.split_at(tag.find(['-', '+', '_']).unwrap_or(tag.len()));
        let is_its_stage = |stage: &&str| {
            let rest = suffix.strip_prefix(stage);
            rest.is_some_and(|it| !it.starts_with(char::is_alphabetic))
        };
        Some(Self {
            numbers: span::numbers(release, LAST)?,
            stage: PRERELEASES.into_iter().find(is_its_stage),
        })
    }

    pub fn shown(&self) -> String {
        span::shown(self.numbers) + self.stage.unwrap_or_default()
    }
}

pub struct Installation<'a> {
    pub table: &'a AddonTable,
    pub object: Object,
    pub version: Option<AddonVersion>,
    /// Without its tag.
    pub image: String,
    /// The last part of that.
    pub program: String,
    /// The collection and the name of an object that has its container.
    pub seen_in: (Target, String),
    /// The least stands for the others: a workload before a loose Pod, and then by its image.
    rank: (bool, usize),
    /// The same among workloads that share an image.
    name_rank: (Option<usize>, bool),
}

pub fn installations<'a, 'b>(
    tables: &'a [AddonTable],
    runners: impl Iterator<Item = Runner<'b>>,
) -> Vec<Installation<'a>> {
    let mut all = vec![];
    for runner in runners {
        all.extend(tables.iter().filter_map(|it| recognised(it, &runner)));
    }
    // Those without a version come last, since a Pod may lack a label that its workload has.
    all.sort_by_cached_key(|it| {
        let place = (it.table.name.clone(), it.object.namespace.clone());
        let ranks = (it.version.is_none(), it.rank, it.name_rank);
        (place, ranks, it.object.clone(), it.version.clone())
    });
    let mut kept: Vec<Installation> = vec![];
    for next in all {
        let mut neighbours = kept.iter().rev().take_while(|it| {
            it.table.name == next.table.name && it.object.namespace == next.object.namespace
        });
        if !neighbours.any(|it| it.stands_for(&next)) {
            kept.push(next);
        }
    }
    kept
}

impl Installation<'_> {
    /// For another in its namespace. Two workloads that each run the main image are two add-ons.
    fn stands_for(&self, other: &Self) -> bool {
        let is_a_part = self.rank < other.rank || other.rank.0 || self.table.shared_image;
        (other.version.is_none() || other.version == self.version)
            && (is_a_part || other.object == self.object)
    }
}

fn recognised<'a>(table: &'a AddonTable, runner: &Runner) -> Option<Installation<'a>> {
    let name_rank = || table.names.iter().position(|it| runner.is_called(it));
    // Without a name, the image may be a sidecar's or a tool's.
    let is_alone = || {
        let others = runner
            .images
            .iter()
            .filter(|it| !PROXIES.contains(&it.name));
        !table.shared_image && others.count() <= 1
    };
    let (image_rank, image) = table.images.iter().enumerate().find_map(|(rank, path)| {
        let is_it = |image: &&Image| match likeness(&table.name, path, image) {
            Some(Likeness::Sure) => name_rank().is_some() || is_alone(),
            Some(Likeness::ByNameAlone) => name_rank().is_some(),
            None => false,
        };
        Some((rank, runner.images.iter().find(is_it)?))
    })?;
    // Some charts, such as Kyverno's, put their own version into the label.
    let could_be = |it: &AddonVersion| {
        let mut spans = table.versions.iter().map(|row| row.version);
        spans.any(|span| (span.from[0]..=span.to[0]).contains(&it.numbers[0]))
    };
    let labelled = runner.label(VERSION_LABEL).filter_map(AddonVersion::parse);
    let ((kind, name), (seen_kind, seen)) = (runner.owner, runner.seen);
    let group = if seen_kind == "Pod" { "v1" } else { "apps/v1" };
    let collection = Target::new(group, &format!("{}s", seen_kind.to_lowercase()));
    Some(Installation {
        table,
        object: Object::within(kind, &seen.namespace, name),
        version: AddonVersion::parse(image.tag()).or_else(|| labelled.into_iter().find(could_be)),
        image: format!("{}/{}", image.repository.unwrap_or_default(), image.name),
        program: image.name.into(),
        seen_in: (collection.within(&seen.namespace), seen.name.clone()),
        rank: (matches!(kind, "Pod" | "ReplicaSet"), image_rank),
        name_rank: (name_rank(), !name.contains(table.name.as_str())),
    })
}

enum Likeness {
    Sure,
    /// A mirror has dropped the makers' folder, or it is someone else's `controller`.
    ByNameAlone,
}

/// A mirror may put anything before the makers' `path`, or flatten it into one name.
fn likeness(addon: &str, path: &str, image: &Image) -> Option<Likeness> {
    let (folder, last) = path.rsplit_once('/').unwrap_or(("", path));
    let unbuilt = BUILDS.iter().find_map(|it| image.name.strip_suffix(it));
    let name = unbuilt.filter(|_| image.name != last).unwrap_or(image.name);
    if name == last {
        let is_in_place = folder.is_empty() || ends_in(image.repository.unwrap_or(""), folder, '/');
        return Some(match is_in_place || last.contains(addon) {
            true => Likeness::Sure,
            false => Likeness::ByNameAlone,
        });
    }
    let flat = |text: &str| text.replace(['/', '_', '.'], "-").replace("--", "-");
    let is_flattened = name.ends_with(last) && ends_in(&flat(name), &flat(path), '-');
    (is_flattened && !folder.is_empty()).then_some(Likeness::Sure)
}
