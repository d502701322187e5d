//! The final report as text.

use std::collections::{BTreeSet, HashMap};

use super::screen::{Screen, Style};
use crate::report::{Finding, Outlook, Report, Verdict};

pub fn report<'a>(report: &'a Report, screen: Screen) -> String {
    // One fault on three servers is one thing to read.
    let mut servers: HashMap<_, BTreeSet<&str>> = HashMap::new();
    let fault = |finding: &'a Finding| {
        (
            finding.code as usize,
            finding.blocks(),
            &finding.message,
            &finding.subject,
        )
    };
    for finding in &report.findings {
        servers
            .entry(fault(finding))
            .or_default()
            .extend(finding.server.as_deref());
    }
    let once = |first| Some(finding(first, servers.remove(&fault(first))?, screen));
    let mut blocks: Vec<_> = report.findings.iter().filter_map(once).collect();
    let warnings = report
        .server_warnings
        .iter()
        .map(|warning| screen.paragraph("server warning: ", warning));
    let skips = report
        .skipped_checks
        .iter()
        .map(|skip| screen.paragraph(&format!("skipped in {}: ", skip.check), &skip.reason));
    let rollout = report
        .rollout
        .iter()
        .map(|it| screen.paragraph("rollout: ", &it.to_string()));
    blocks.push(rollout.chain(warnings).chain(skips).collect());

    let servers = report.servers.iter().map(|server| {
        let state = if server.ready {
            screen.paint(Style::Good, "ready    ")
        } else {
            screen.paint(Style::Bad, "not ready")
        };
        format!(
            "{}\n",
            format!(
                "{state}  {}  {}",
                server.url,
                server.version.as_deref().unwrap_or_default()
            )
            .trim_end()
        )
    });
    let style = if report.verdict == Verdict::Ready {
        Style::Good
    } else {
        Style::Bad
    };
    // The verdict comes last, where the eye is when the command ends.
    let verdict = screen.paint(style, screen.paragraph("", &report.headline).trim_end()) + "\n";
    blocks.push(servers.chain([verdict]).collect());
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn finding(finding: &Finding, servers: BTreeSet<&str>, screen: Screen) -> String {
    let title = screen.paint(
        if finding.blocks() {
            Style::Bad
        } else {
            Style::Doubtful
        },
        &format!("{} {}", finding.severity, finding.code),
    );
    let outlook = match finding.outlook {
        _ if !finding.blocks() => "",
        Outlook::Permanent => " (will not heal)",
        Outlook::Unknown => " (may heal)",
        Outlook::Transient => " (heals by itself)",
    };
    let mut text = format!(
        "{title}{outlook}\n{}",
        screen.paragraph("  ", &finding.message)
    );
    let faint = |label, words: &str| {
        screen.paint(Style::Faint, screen.paragraph(label, words).trim_end()) + "\n"
    };
    text.extend(servers.iter().map(|server| faint("  on:   ", server)));
    text += &faint("  seen: ", &finding.evidence);
    text += &screen.paragraph("  fix:  ", &finding.remedy.advice);
    // A command is never wrapped: it is there to be pasted.
    text.extend(
        finding
            .remedy
            .commands
            .iter()
            .map(|command| format!("          {command}\n")),
    );
    text
}
