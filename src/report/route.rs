//! The route in words.

use super::{Report, digest, summary};
use crate::{
    findings::{Cost, Departure, Finding, Step},
    model::version::Version,
};

pub const NOTHING: &str = "Nothing was found that is new at this step.";

pub fn departure(report: &Report) -> Option<Departure> {
    let first: Version = report.route.first()?.to.parse().ok()?;
    let refuses = |it: &Finding| it.blocks() && it.skips_a_minor();
    Some(Departure {
        minor: first.minor - 1,
        is_binding: report.findings.iter().any(refuses),
    })
}

/// Such as " for each of the 3 steps". Empty without a route.
fn how_often(report: &Report) -> String {
    let last = report
        .route
        .last()
        .and_then(|it| it.to.parse::<Version>().ok());
    let Some((start, last)) = departure(report).zip(last) else {
        return String::new();
    };
    let jump = if start.is_binding {
        ""
    } else {
        " for the jump, or"
    };
    format!(
        "{jump} for each of the {} steps",
        last.minor.saturating_sub(start.minor)
    )
}

/// The same for one cost. A Plan that stands beside the rollout is no part of the upgrade.
pub fn how_often_paid(report: &Report, cost: &Cost) -> String {
    match cost.plan.is_some() && report.cost.iter().any(|it| it.plan.is_none()) {
        true => String::new(),
        false => how_often(report),
    }
}

/// What leads in to the steps.
pub fn introduction(route: &[Step]) -> String {
    let minors = route.iter().filter_map(|it| it.to.parse::<Version>().ok());
    let cut = match Vec::from_iter(minors.map(|it| it.minor))[..] {
        [.., shown, last] if last.saturating_sub(shown) > 1 => format!(
            " The steps between 1.{shown} and 1.{last} are left out, since nothing is known of them."
        ),
        _ => String::new(),
    };
    format!(
        "Upgrade one minor at a time. Under each step is what to deal with before you take it.{cut}"
    )
}

/// Such as "Step 2, to 1.33", or "Step 3, to 1.34 (take 1.34.2 or a later patch)".
pub fn titled(route: &[Step]) -> impl Iterator<Item = (String, &Step)> {
    let title = |(number, step): (usize, &Step)| {
        let safe = step.lowest_safe_patch.as_ref();
        let safe = safe.map(|it| format!(" (take {it} or a later patch)"));
        format!("Step {number}, to {}{}", step.to, safe.unwrap_or_default())
    };
    (1..).zip(route).map(title).zip(route)
}

/// For a playbook's log. Of a node, only the steps that it has something to say of.
pub fn lines(report: &Report) -> Vec<String> {
    let (route, is_the_clusters) = (&report.route, report.cluster.is_some());
    let mut lines = vec![];
    if is_the_clusters && !route.is_empty() {
        lines.push(format!("route: {}", introduction(route)));
    }
    for (title, step) in titled(route) {
        let own = summary::of_causes(&step.findings);
        if !own.is_empty() {
            lines.push(format!("{title}: {}.", digest::tally(&step.findings)));
            lines.extend(own.iter().map(|it| format!("  {it}")));
        } else if is_the_clusters {
            lines.push(format!("{title}: {NOTHING}"));
        }
    }
    lines
}
