//! The route's steps as text.

use super::cause;
use crate::{
    render::screen::Screen,
    report::{Report, digest, route},
};

/// Each is set off by an empty line.
pub fn blocks(report: &Report, screen: Screen) -> Vec<String> {
    if report.route.is_empty() {
        return vec![];
    }
    let mut blocks = vec![screen.paragraph("route: ", &route::introduction(&report.route))];
    for (title, step) in route::titled(&report.route) {
        let heading = format!("{title}\n{}\n", "-".repeat(title.len()));
        let causes = digest::causes(&step.findings);
        let causes = causes
            .iter()
            .map(|it| cause(it, report.servers.len() > 1, screen));
        blocks.push(match Vec::from_iter(causes).join("\n").as_str() {
            "" => heading + &screen.paragraph("", route::NOTHING),
            causes => heading + causes,
        });
    }
    blocks
}
