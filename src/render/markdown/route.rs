//! The route's steps for a change ticket, the cluster's findings and the nodes' together.

use super::{fault, text};
use crate::{
    findings::Step,
    render::Document,
    report::{digest, route},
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
    let said = |Step { findings, .. }: &Step| {
        let faults = digest::faults(findings.iter().filter(|it| !it.routine));
        String::from_iter(faults.iter().map(fault))
    };
    let each = document.reports().filter_map(|(node, report)| {
        let said = said(report.route.iter().find(|it| it.to == to)?);
        (!said.is_empty()).then_some((node, said))
    });
    let alike = digest::grouped(each, |(node, said)| (node.is_some(), said.clone()));
    let titled = alike.map(|((_, said), places)| {
        match &Vec::from_iter(places.iter().filter_map(|it| it.0))[..] {
            [] => said,
            [only] => format!("\n#### Node {}\n{said}", text(only)),
            nodes => format!("\n#### Nodes {}\n{said}", text(&nodes.join(", "))),
        }
    });
    titled.collect()
}
