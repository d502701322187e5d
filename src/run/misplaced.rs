//! A password can be a valid name. One that turns out to name nothing is kept out of the report.

use std::collections::BTreeSet;

use crate::{
    cluster::Snapshot,
    findings::{Check, Code, Finding},
    model::{Fact, SYSTEM, Target},
    secrets,
    settings::{Front, Settings},
};

/// Masks each such value, and says in its finding where it was given.
pub async fn hide(settings: &Settings, snapshot: Option<&Snapshot<'_>>, findings: &mut [Finding]) {
    for finding in findings {
        if let Some((value, place)) = unknown_value(settings, snapshot, finding).await
            && secrets::can_be_masked(&value)
        {
            secrets::register(&value);
            let why =
                format!("The value of {place} is not shown, as it may be a misplaced secret.");
            *finding = finding.clone().seen(why);
        }
    }
}

/// Names that would be masked in what was asked, had the cluster not got them too.
pub async fn confirmed(settings: &Settings, snapshot: &Snapshot<'_>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if secrets::could_be_a_password(&settings.namespace) {
        let target = Target::new("v1", "namespaces").named(&settings.namespace);
        let exists = matches!(snapshot.metadata(&target).await, Fact::Found(_));
        names.extend(exists.then(|| settings.namespace.clone()));
    }
    if settings.node_selector.is_some() {
        let nodes = match snapshot.nodes_if_listed().await.into_found() {
            Some(all) => all,
            None => snapshot.first_nodes().await.found_or_default(),
        };
        names.extend(
            nodes
                .iter()
                .flat_map(|it| it.metadata.labels.keys().cloned()),
        );
    }
    names
}

/// The option's value that `finding` says is nothing's name, and where it stands. None if it is
/// close to a real name.
async fn unknown_value(
    settings: &Settings,
    snapshot: Option<&Snapshot<'_>>,
    finding: &Finding,
) -> Option<(String, String)> {
    match (finding.code, finding.object.as_ref().map(|it| &it.name)) {
        (Code::NodeMissing, None) => {
            let selector = settings.node_selector.as_ref()?.to_string();
            let nodes = snapshot?.first_nodes().await;
            let nodes = nodes.found().into_iter().flatten();
            let mut keys = nodes.flat_map(|it| it.metadata.labels.keys());
            let is_plain = selector.contains(['=', '(', '!', ','])
                || selector.contains(".io/")
                || keys.any(|key| secrets::is_slip(&selector, key));
            (!is_plain).then(|| (selector, "node_selector".into()))
        }
        // The role's are its inventory's names, which Ansible prints anyway.
        (Code::NodeMissing, Some(name)) if settings.front != Front::Role => {
            let index = settings.nodes.iter().position(|it| it == name)?;
            let nodes = snapshot?.first_nodes().await.found_or_default();
            let mut known = nodes.iter().map(|it| it.metadata.name.as_str());
            let is_alike =
                |known| first_word(known) == first_word(name) || secrets::is_slip(name, known);
            (!known.any(is_alike)).then(|| (name.clone(), format!("item {} of nodes", index + 1)))
        }
        (Code::NamespaceUnavailable, Some(name)) if *name == settings.namespace => {
            let target = Target::new("v1", "namespaces").named(name);
            let exists = matches!(snapshot?.metadata(&target).await, Fact::Found(_));
            if exists || secrets::is_slip(name, SYSTEM) {
                return None;
            }
            let known = snapshot?.names(Target::new("v1", "namespaces")).await;
            let is_slip = known.iter().any(|it| secrets::is_slip(name, it));
            (!is_slip).then(|| (name.clone(), "namespace".into()))
        }
        (Code::CheckIncomplete, Some(_)) if finding.check == Check::Host => {
            let root = &settings.host_root;
            let is_hidden = secrets::shown_path("".as_ref(), root).is_none()
                && secrets::could_be_a_password(&root.to_string_lossy());
            is_hidden.then(|| (root.display().to_string(), "host_root".into()))
        }
        _ => None,
    }
}

fn first_word(name: &str) -> Option<&str> {
    name.split(|it: char| !it.is_alphabetic()).next()
}
