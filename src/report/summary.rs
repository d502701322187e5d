//! The result in words.

use std::{collections::BTreeSet, time::Duration};

use super::{Observation, Report, Verdict, digest, digest::Cause, timeline::Timeline};
use crate::{
    findings::{Finding, Status},
    model::Outlook,
    text::{counted, printable_line, some_of, span, uncapitalised},
};

/// The verdict, and what blocked for how long.
pub fn headline(
    verdict: &Verdict,
    elapsed: Duration,
    rounds: u32,
    last: &Observation,
    timeline: &Timeline,
    coverage: &str,
) -> String {
    let after = format!(
        "after {} and {}",
        span(elapsed),
        counted(rounds as usize, "round")
    );
    let sentence = match verdict {
        Verdict::BadInput(reason) => return printable_line(reason),
        Verdict::Crashed(reason) => {
            return printable_line(&format!(
                "admission_ready has a bug, and could not finish: {reason}."
            ));
        }
        Verdict::Ready => {
            let place = match last.servers.iter().filter(|server| server.ready).count() {
                0 => String::new(),
                servers => format!(" on {}", counted(servers, "API server")),
            };
            let is_incomplete = last.findings.iter().any(|it| it.code.is_a_gap());
            let reserve = if is_incomplete {
                ", but the checks are incomplete"
            } else {
                ""
            };
            let waived = match last.waived.len() {
                0 => String::new(),
                count => format!(", with {} waived", counted(count, "finding")),
            };
            format!("Ready{place} {after}{waived}{reserve}.")
        }
        Verdict::Interrupted => format!("Interrupted {after}: not known to be ready."),
        Verdict::Permanent => format!("Not ready {after}: waiting will not help."),
        Verdict::OutOfRetries => format!("Not ready {after}: the retries ran out."),
        Verdict::TimedOut if rounds > 0 && last.passed() => {
            format!(
                "Not ready {after}: the timeout came before enough rounds had passed in a \
                 row. Raise timeout, or lower successes."
            )
        }
        Verdict::TimedOut if rounds == 0 => {
            format!(
                "Not ready {after}: the timeout came before the checks were done. Raise timeout."
            )
        }
        Verdict::TimedOut => format!("Not ready {after}: the timeout came."),
    } + coverage;
    if timeline.blocked.is_empty() || rounds < 2 || *verdict == Verdict::Permanent {
        return sentence;
    }
    let blocked = timeline
        .blocked
        .iter()
        .map(|(code, time)| format!("{code} for {}", span(*time)));
    format!("{sentence} It was held up by {}.", some_of(blocked, 5))
}

/// Names the checks by how they went, so that none is taken to have run that did not.
pub fn coverage(last: &Observation) -> String {
    let groups = [
        ("Passed", Status::Passed),
        ("Failed", Status::Failed),
        ("Incomplete", Status::Incomplete),
        ("Skipped", Status::Skipped),
    ];
    let sentence = |(title, status)| {
        let checks = last.checks.iter().filter(|check| check.status == status);
        let names = some_of(checks.map(|check| check.name), usize::MAX);
        (!names.is_empty()).then(|| format!(" {title}: {names}."))
    };
    groups.into_iter().filter_map(sentence).collect()
}

/// What blocks, whether waiting helps, and what to do; None where nothing blocks.
pub fn msg(verdict: &Verdict, elapsed: Duration, last: &Observation) -> Option<String> {
    let first = last
        .blockers()
        .next()
        .filter(|_| !matches!(verdict, Verdict::Crashed(_)))?;
    let others = match last.blockers().count() - 1 {
        0 => String::new(),
        count => format!(", and {}", counted(count, "more blocker")),
    };
    let state = if *verdict == Verdict::Interrupted {
        "Interrupted"
    } else {
        "Not ready"
    };
    let outlook = match first.outlook {
        Outlook::Permanent => "Waiting will not help",
        Outlook::Unknown => "Waiting longer may or may not help",
        Outlook::Transient => "Waiting longer should help",
    };
    let message = first.message.trim_end_matches('.');
    let remedy = uncapitalised(&first.remedy.advice);
    Some(format!(
        "{state} after {} ({}{others}): {message}. {outlook}: {remedy}",
        span(elapsed),
        first.code
    ))
}

/// A line for each, the most harmful first.
pub fn listed<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let line = |it: &Finding| (digest::rank(it), format!("{}: {}", it.code, it.message));
    let ranked: BTreeSet<_> = findings.map(line).collect();
    ranked.into_iter().map(|(_, line)| line).collect()
}

/// What follows the verdict in a playbook's log.
pub fn details(report: &Report) -> Vec<String> {
    let mut lines = vec![];
    for Cause { first, cures } in digest::causes(&report.findings) {
        let title = format!("{} {} ({})", first.severity, first.code, first.outlook);
        for cure in &cures {
            let (shown, rest) = cure.shown();
            lines.extend(shown.iter().map(|it| format!("{title}: {}", it.message)));
            lines.extend(rest.map(|it| format!("  {it}")));
            lines.push(format!("  {}", cure.advice));
            lines.extend(cure.commands().iter().map(|it| format!("    {it}")));
        }
    }
    lines.extend(digest::routine(&report.findings).map(|it| format!("routine: {it}")));
    lines.extend(report.waived.iter().map(|it| format!("waived {it}")));
    lines.extend(report.rollout.iter().map(|it| format!("rollout: {it}")));
    let skipped = report.skipped_checks.iter();
    lines.extend(skipped.map(|it| format!("skipped in {}: {}", it.check, it.reason)));
    lines
}
