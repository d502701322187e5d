//! A case for each step of the route.

use super::{Case, describe, title};
use crate::{
    findings::Step,
    report::{Report, Verdict, digest},
    text::some_of,
};

pub fn cases(report: &Report) -> impl Iterator<Item = Case> {
    report.route.iter().map(|step| case(report, step))
}

fn case(report: &Report, step: &Step) -> Case {
    let faults = digest::faults(&step.findings);
    // A run that is allowed to skip the steps does not fail for them.
    let (failing, others): (Vec<_>, Vec<_>) =
        (faults.iter()).partition(|it| it.finding.blocks() && report.verdict == Verdict::Blocked);
    let titles = some_of(failing.iter().map(|it| title(it.finding)), 5);
    let text = String::from_iter(failing.into_iter().map(describe));
    Case {
        name: name(&step.to),
        result: (!text.is_empty()).then_some(("failure", titles, text)),
        output: others.into_iter().map(describe).collect(),
    }
}

pub fn name(to: &str) -> String {
    format!("step to {to}")
}
