//! The final report as text.

mod route;

use std::fmt::Display;

use super::screen::{Screen, Style};
use crate::{
    findings::{Cost, Finding, Origin, Severity, Status},
    report::{
        Report, Verdict,
        digest::{self, Cause, Fault},
        summary,
    },
    text::some_of,
};

/// Of more faults with one remedy, the first one's evidence stands for the others'.
const MOST_WITH_EVIDENCE: usize = 4;

pub fn report(report: &Report, screen: Screen) -> String {
    let causes = digest::causes(&report.findings);
    let remark = |label, words: &dyn Display| screen.paragraph(label, &words.to_string());
    let mut rest = String::new();
    rest.extend(digest::routine(&report.findings).map(|it| remark("routine: ", &it)));
    rest.extend(
        digest::waived(&report.waived)
            .iter()
            .map(|it| remark("waived:  ", it)),
    );
    let of_servers = report.server_warnings.iter();
    rest.extend(of_servers.map(|it| remark("server warning: ", it)));
    if !report.addons().is_empty() {
        rest += &remark("add-ons: ", &summary::addons(report.addons()).join("\n"));
    }
    rest += &rollout(report, screen);
    // The verdict comes last, where the eye is when the command ends.
    let style = match report.verdict {
        Verdict::Ready => Style::Good,
        Verdict::Unsure => Style::Doubtful,
        Verdict::Blocked => Style::Bad,
    };
    let verdict = painted(screen, style, "", &report.conclusion);
    let mut blocks = vec![opening(report, screen), checks(report, screen)];
    let names_servers = report.servers.len() > 1;
    blocks.extend(causes.iter().map(|it| cause(it, names_servers, screen)));
    blocks.extend(route::blocks(report, screen));
    blocks.extend([
        rest,
        costs(report, screen),
        waivers(report, screen),
        verdict,
    ]);
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// They are there to be pasted, so none is wrapped.
fn waivers(report: &Report, screen: Screen) -> String {
    match &summary::waivers(&report.suggested_waivers)[..] {
        [] => String::new(),
        lines => screen.paragraph("", summary::TO_ACCEPT) + &lines.join("\n") + "\n",
    }
}

fn painted(screen: Screen, style: Style, label: &str, words: &str) -> String {
    screen.paint(style, screen.paragraph(label, words).trim_end()) + "\n"
}

fn opening(report: &Report, screen: Screen) -> String {
    let name = report
        .cluster
        .as_ref()
        .map_or("This host".into(), |it| format!("Cluster {}", it.context));
    let title = some_of([name].into_iter().chain(report.path()), usize::MAX);
    let servers = report.servers.iter().map(|server| {
        let first = report.cluster.as_ref().and_then(|it| it.version.as_ref());
        let version = server.version.clone().filter(|it| Some(it) != first);
        let state = (!server.ready).then(|| screen.paint(Style::Bad, "has a blocker"));
        let facts = [server.url.clone()].into_iter().chain(version).chain(state);
        format!("API server {}\n", some_of(facts, usize::MAX))
    });
    let asked = report.asked.lines().map(|it| screen.paragraph("", &it));
    screen.paragraph("", &title) + &String::from_iter(servers.chain(asked))
}

fn checks(report: &Report, screen: Screen) -> String {
    let line = |(name, status): (Origin, Status)| {
        let style = match status {
            Status::Passed => Style::Good,
            Status::Failed => Style::Bad,
            Status::Incomplete => Style::Doubtful,
            Status::Skipped => Style::Faint,
        };
        let tally = digest::tally(report.findings.iter().filter(|it| it.check == name));
        let prefix = if matches!(status, Status::Passed | Status::Failed) {
            "left out: "
        } else {
            ""
        };
        let left_out = digest::left_out(report, name)
            .into_iter()
            .map(|it| format!("{prefix}{it}"));
        let tally = Some(tally).filter(|it| !it.is_empty());
        let remarks = Vec::from_iter(tally.into_iter().chain(left_out));
        let word = status.to_string();
        let label = format!("  {name:10}{word:12}");
        let line = if remarks.is_empty() {
            label
        } else {
            screen.paragraph(&label, &remarks.join("\n"))
        };
        line.trim_end()
            .replacen(&word, &screen.paint(style, &word), 1)
            + "\n"
    };
    report.statuses().map(line).collect()
}

pub(super) fn cause(cause: &Cause, names_servers: bool, screen: Screen) -> String {
    let Finding { severity, code, .. } = cause.first;
    let style = match severity {
        Severity::Blocker => Style::Bad,
        Severity::Warning => Style::Doubtful,
    };
    let title = screen.paint(style, &format!("{} {code}", cause.first.label()));
    let faults = || cause.cures.iter().flat_map(|it| &it.faults);
    let outlook = faults().next().map(Fault::outlook).unwrap_or_default();
    let (times, bullet) = match faults().count() {
        1 => (String::new(), "  "),
        count => (format!(", {count} times"), "  - "),
    };
    let mut text = format!("{title}{outlook}{times}\n");
    for cure in &cause.cures {
        let (shown, rest) = cure.shown();
        let grounds = |fault: &Fault| grounds(fault, names_servers, bullet.len(), screen);
        // What several have in common is said once, after them.
        for (index, alike) in shown
            .chunk_by(|one, next| grounds(one) == grounds(next))
            .enumerate()
        {
            text.extend(alike.iter().map(|it| screen.paragraph(bullet, &it.message)));
            let has_a_twin = shown
                .iter()
                .filter(|it| it.message == alike[0].message)
                .count()
                > 1;
            if index == 0 || shown.len() <= MOST_WITH_EVIDENCE || has_a_twin {
                text += &grounds(&alike[0]);
            }
        }
        text.extend(rest.map(|it| screen.paragraph(bullet, &it)));
        text += &screen.paragraph("  fix:  ", cure.advice);
        // A command is never wrapped: it is there to be pasted.
        text.extend(cure.commands().iter().map(|it| format!("          {it}\n")));
    }
    text
}

fn grounds(fault: &Fault, names_servers: bool, indent: usize, screen: Screen) -> String {
    let servers = fault
        .servers
        .iter()
        .filter(|it| names_servers && !fault.message.contains(*it));
    let evidence = (!fault.evidence.is_empty()).then(|| fault.seen(|it| &it.brief_evidence));
    let lines = servers
        .map(|it| ("on:   ", it.to_string()))
        .chain(evidence.map(|it| ("seen: ", it)));
    lines
        .map(|(label, it)| painted(screen, Style::Faint, &(" ".repeat(indent) + label), &it))
        .collect()
}

fn rollout(report: &Report, screen: Screen) -> String {
    let batches = report
        .uncosted_rollout()
        .into_iter()
        .flat_map(|it| &it.batches);
    let batches = summary::batches(batches.map(|it| (it, String::new())), summary::MOST_COSTS);
    let listed = (!batches.is_empty()).then(|| screen.paragraph("batches: ", &batches));
    let forecast = report.rollout.iter();
    let forecast = forecast.map(|it| screen.paragraph("rollout: ", &it.to_string()));
    listed.into_iter().chain(forecast).collect()
}

fn costs(report: &Report, screen: Screen) -> String {
    let lines = report.cost.iter();
    let lines = lines.flat_map(|it| summary::cost(report, it, summary::MOST_COSTS));
    let text = String::from_iter(lines.map(|line| match line.strip_prefix("- ") {
        Some(item) => screen.paragraph("  - ", item),
        None => screen.paragraph("  ", &line),
    }));
    match text.is_empty() {
        true => text,
        false => format!("{}\n{text}", Cost::TITLE),
    }
}
