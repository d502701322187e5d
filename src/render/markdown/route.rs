//! The route's steps for a change ticket, the cluster's findings and the nodes' together.

use super::{faults, heading, text};
use crate::{
    render::{Document, repeats},
    report::route,
};

pub fn section(document: &Document) -> String {
    let mut routes = document.reports().map(|(_, it)| &it.route);
    let Some(steps) = routes.find(|it| !it.is_empty()) else {
        return String::new();
    };
    let mut section = format!("## Route\n\n{}\n", text(&route::introduction(steps)));
    for (title, step) in route::titled(steps) {
        section += &format!("\n### {}\n", text(&title));
        match findings(document, &step.to).as_str() {
            "" => section += &format!("\n{}\n", route::NOTHING),
            findings => section += findings,
        }
    }
    section
}

/// Nodes that have the same to say, say it once.
fn findings(document: &Document, to: &str) -> String {
    let all = document.reports().flat_map(|(node, report)| {
        let step = report.route.iter().filter(|it| it.to == to);
        let own = step.flat_map(|it| &it.findings).filter(|it| !it.routine);
        own.map(move |it| (node, it))
    });
    let groups = repeats::by_nodes(all, |&it| (repeats::words(it), &it.evidence));
    let titled = groups.iter().map(|(nodes, own)| {
        let heading = heading(nodes).map(|it| format!("\n#### {it}\n"));
        heading.unwrap_or_default() + &faults(own)
    });
    titled.collect()
}
