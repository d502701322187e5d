//! The result in words.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Ending, Observation, Report, ServerState, Unasked, Verdict, digest, digest::Cause,
    timeline::Timeline,
};
use crate::{
    findings::{
        Addon, Check, Cost, Finding, Status, Suggestion, Waived,
        cost::{Batch, time},
    },
    model::Outlook,
    text::{counted, printable_line, some_of, span, uncapitalised},
};

/// A terminal or a log shows so many waivers. Documents have them all.
const MOST_WAIVERS: usize = 20;
/// The same for the batches of a cost, and for each of its lists.
pub const MOST_COSTS: usize = 20;
const MOST_IN_A_BATCH: usize = 6;

pub struct Run<'a> {
    pub verdict: Verdict,
    pub ending: &'a Ending,
    pub elapsed: Duration,
    pub rounds: u32,
    pub last: &'a Observation,
    pub timeline: &'a Timeline,
    pub unasked: Option<&'a Unasked>,
}

impl Run<'_> {
    /// The verdict, what held it up for how long, and what it does not speak of.
    pub fn headline(&self, coverage: &str) -> String {
        let (last, rounds) = (self.last, self.rounds);
        let after = format!(
            "after {} and {}",
            span(self.elapsed),
            counted(rounds as usize, "round")
        );
        let waived = match digest::waived(&last.waived).len() {
            0 => String::new(),
            count => format!(", with {} waived", counted(count, "finding")),
        };
        let mut line = match self.ending {
            Ending::BadInput(reason) => return printable_line(reason),
            Ending::Crashed(reason) => {
                return printable_line(&format!(
                    "admission_ready has a bug, and could not finish: {reason}."
                ));
            }
            _ if self.verdict == Verdict::Unsure => {
                let risks = digest::by_code(last.risks());
                let going_on = if last.is_strict {
                    ""
                } else {
                    " Going on, since strict is off."
                };
                format!("Unsure {after}{waived}, because of {risks}.{going_on}")
            }
            Ending::Passed => {
                let place = match ready_servers(&last.servers) {
                    0 => String::new(),
                    servers => format!(" on {}", counted(servers, "API server")),
                };
                let reserve = match last.findings.iter().any(|it| it.code.is_a_gap()) {
                    true => ", but the checks are incomplete",
                    false => "",
                };
                format!("Ready{place} {after}{waived}{reserve}.")
            }
            Ending::Interrupted => format!("Interrupted {after}: not known to be ready."),
            Ending::Permanent => format!("Not ready {after}: waiting will not help."),
            Ending::OutOfRetries if rounds == 1 => format!("Not ready {after}."),
            Ending::OutOfRetries => format!("Not ready {after}: the retries ran out."),
            Ending::TimedOut if rounds > 0 && last.passed() => {
                format!(
                    "Not ready {after}: the timeout came before enough rounds had passed in a \
                     row. Raise timeout, or lower successes."
                )
            }
            Ending::TimedOut if rounds == 0 => {
                format!(
                    "Not ready {after}: the timeout came before the checks were done. Raise timeout."
                )
            }
            Ending::TimedOut => format!("Not ready {after}: the timeout came."),
        } + coverage;
        let blocked = &self.timeline.blocked;
        if !blocked.is_empty() && rounds > 1 && *self.ending != Ending::Permanent {
            let each = blocked
                .iter()
                .map(|(code, time)| format!("{code} for {}", span(*time)));
            line += &format!(" It was held up by {}.", some_of(each, 5));
        }
        line + &self.not_asked()
    }

    fn not_asked(&self) -> String {
        self.unasked
            .map(|it| format!(" {}", it.message))
            .unwrap_or_default()
    }

    /// The first thing that fails the run, and what to do; None where no finding does.
    pub fn msg(&self) -> Option<String> {
        let (noun, causes) = match self.verdict {
            _ if matches!(self.ending, Ending::Crashed(_)) => return None,
            Verdict::Unsure if self.last.is_strict => {
                ("more risk", Vec::from_iter(self.last.risks()))
            }
            _ => ("more blocker", Vec::from_iter(self.last.blockers())),
        };
        let first = causes.first()?;
        let others = match digest::faults(causes.iter().copied()).len() - 1 {
            0 => String::new(),
            count => format!(", and {}", counted(count, noun)),
        };
        let state = match self.ending {
            Ending::Interrupted => "Interrupted",
            _ => self.verdict.heading(),
        };
        let lead = match first.outlook {
            _ if first.risk => "To settle it",
            Outlook::Permanent => "Waiting will not help",
            Outlook::Unknown => "Waiting longer may or may not help",
            Outlook::Transient => "Waiting longer should help",
        };
        let message = first.message.trim_end_matches('.');
        let remedy = uncapitalised(&first.remedy.advice);
        let waiver = match first.risk {
            true => " To accept it, copy suggested_waivers into the option waive.",
            false => "",
        };
        Some(format!(
            "{state} after {} ({}{others}): {message}. {lead}: {remedy}{waiver}{}",
            span(self.elapsed),
            first.code,
            self.not_asked()
        ))
    }
}

/// A load balancer counts only where none of the servers behind it could be asked.
fn ready_servers(all: &[ServerState]) -> usize {
    let ready = || all.iter().filter(|it| it.ready);
    let own = ready().filter(|it| !it.is_alias).count();
    own.max(ready().take(1).count())
}

/// What leads in to the waivers of an unsure run.
pub const TO_ACCEPT: &str = "To accept a risk, add its line to your waivers, and give your reason:";

/// The first of them, a line each.
pub fn waivers(all: &[Suggestion]) -> Vec<String> {
    let mut lines = Vec::from_iter(all.iter().take(MOST_WAIVERS).map(Suggestion::to_string));
    if all.len() > MOST_WAIVERS {
        let more = all.len() - MOST_WAIVERS;
        lines.push(format!(
            "# The JSON, HTML and Markdown reports have {more} more."
        ));
    }
    lines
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

/// A line for each, the most harmful first.
pub fn listed<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let line = |it: &Finding, words: &str| (digest::rank(it), format!("{}: {words}", it.code));
    let (gaps, others): (Vec<_>, Vec<_>) = findings.partition(|it| it.lists_gaps());
    let faults = digest::faults(others);
    let lines = faults.iter().map(|it| line(it.finding, &it.sentence()));
    let ranked = BTreeSet::from_iter(lines.chain(gaps.iter().map(|it| line(it, &it.message))));
    ranked.into_iter().map(|(_, line)| line).collect()
}

/// A line for each, and one for the age of the tables that judged them.
pub fn addons(all: &[Addon]) -> Vec<String> {
    let line = |it: &Addon| {
        format!(
            "{} ({}): {}; {}",
            it.title(),
            it.object,
            it.status,
            it.reason
        )
    };
    let oldest = all.iter().min_by_key(|it| it.table_date).map(|it| {
        let age = counted(it.table_age_days as usize, "day");
        let (name, date) = (&it.name, it.table_date);
        format!("The oldest of their tables, for {name}, is of {date} and {age} old.")
    });
    all.iter().map(line).chain(oldest).collect()
}

/// Such as "[a] [b, c]", each with its remark.
pub fn batches<'a>(all: impl Iterator<Item = (&'a Vec<String>, String)>, most: usize) -> String {
    let batch = |(nodes, remark)| format!("[{}]{remark}", some_of(nodes, MOST_IN_A_BATCH));
    some_of(all.map(batch), most).replace("], [", "] [")
}

/// With at most so many batches and workloads.
pub fn cost(report: &Report, cost: &Cost, most: usize) -> Vec<String> {
    let mut lines = vec![cost.likely(&super::route::how_often_paid(report, cost))];
    if cost.batches.is_empty() {
        return lines;
    }
    let timed = cost.batches.iter();
    let timed = timed.map(|it| (&it.nodes, format!(" {}", time(it.likely_seconds))));
    lines.push(format!("By batch: {}.", batches(timed, most)));
    let hangs = cost.batches.iter().map(Batch::hangs).zip(1..);
    let hangs = hangs.filter(|it| !it.0.is_empty());
    let hangs = hangs.map(|(words, number): (_, usize)| format!("{words} (batch {number})"));
    let hangs = Some(some_of(hangs, most)).filter(|it| !it.is_empty());
    lines.extend(hangs.map(|it| format!("Of those nodes, {it}.")));
    lines.push(cost.worst_case.to_string());
    let mut list = |[some, none]: [&str; 2], items: Vec<String>| {
        lines.push(if items.is_empty() { none } else { some }.into());
        lines.extend(items.iter().take(most).map(|it| format!("- {it}.")));
        let more = items.len().saturating_sub(most);
        lines.extend(
            (more > 0).then(|| format!("- The JSON, HTML and Markdown reports have {more} more.")),
        );
    };
    let down = cost.down.iter().map(ToString::to_string);
    list([Cost::DOWN, Cost::NONE_DOWN], down.collect());
    let lost = cost.empty_dirs.iter().map(ToString::to_string);
    list([Cost::LOST, Cost::NONE_LOST], lost.collect());
    lines
}

/// Each fault and its remedy, for a playbook's log.
pub fn of_causes(findings: &[Finding]) -> Vec<String> {
    let mut lines = vec![];
    for Cause { first, cures } in digest::causes(findings) {
        let title = format!("{} {} ({})", first.label(), first.code, first.outlook);
        for cure in &cures {
            let (shown, rest) = cure.shown();
            lines.extend(shown.iter().map(|it| format!("{title}: {}", it.message)));
            lines.extend(rest.map(|it| format!("  {it}")));
            lines.push(format!("  {}", cure.advice));
            lines.extend(cure.commands().iter().map(|it| format!("    {it}")));
        }
    }
    lines
}

/// What follows the verdict in a playbook's log.
pub fn details(report: &Report) -> Vec<String> {
    details_with(report, &report.findings, &report.waived)
}

/// With these in place of its own findings.
pub fn details_with(report: &Report, findings: &[Finding], waived: &[Waived]) -> Vec<String> {
    let mut lines = of_causes(findings);
    lines.extend(super::route::lines(report));
    if !report.suggested_waivers.is_empty() {
        lines.push(TO_ACCEPT.into());
        lines.extend(
            waivers(&report.suggested_waivers)
                .iter()
                .map(|it| format!("  {it}")),
        );
    }
    lines.extend(digest::routine(findings).map(|it| format!("routine: {it}")));
    lines.extend(
        digest::waived(waived)
            .iter()
            .map(|it| format!("waived {it}")),
    );
    lines.extend(
        addons(report.addons())
            .iter()
            .map(|it| format!("add-ons: {it}")),
    );
    lines.extend(report.rollout.iter().map(|it| format!("rollout: {it}")));
    let costs = report
        .cost
        .iter()
        .flat_map(|it| cost(report, it, MOST_COSTS));
    lines.extend(costs.map(|it| format!("cost: {it}")));
    // A gate's log stays as short as its question.
    if report.checks.iter().any(|it| it.name == Check::Rollout) {
        lines.extend(report.asked.lines().map(|it| format!("asked: {it}")));
    }
    for (reason, alike) in digest::grouped(&report.skipped_checks, |&it| &it.reason) {
        let checks = some_of(alike.iter().map(|it| it.check), usize::MAX);
        lines.push(format!(
            "skipped in {checks}: {}",
            digest::unrepeated(report, reason)
        ));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_balancer_is_no_further_server() {
        // An alias is `a`, and a capital is ready.
        for (servers, count) in [("ASSS", 3), ("ASs", 1), ("AAss", 1), ("SS", 2), ("as", 0)] {
            let state = |it: char| ServerState {
                url: String::new(),
                version: None,
                ready: it.is_uppercase(),
                is_alias: it.eq_ignore_ascii_case(&'a'),
            };
            let all = Vec::from_iter(servers.chars().map(state));
            assert_eq!(ready_servers(&all), count, "{servers}");
        }
    }
}
