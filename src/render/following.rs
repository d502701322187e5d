//! An upgrade under way as text: a table for a terminal, and lines for a log.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use strum::VariantArray;
use textwrap::core::display_width;

use super::{
    screen::{Screen, Style},
    terminal,
};
use crate::{
    findings::Finding,
    model::age,
    report::{
        digest,
        picture::{Component, NodeState, Phase, Picture, State},
    },
    text::{counted, some_of, span},
};

const BAR: usize = 20;
/// However many findings there are, so many nodes stay in view.
const LEAST_ROWS: usize = 3;
const USUAL_ROWS: usize = 12;

/// Such as "Moving to v1.34.3: 2 of 5 nodes are done."
pub fn headline(picture: &Picture) -> String {
    let target = picture.target_version.as_deref().unwrap_or("its target");
    let (done, all) = (
        picture.count(Phase::Done),
        counted(picture.nodes.len(), "node"),
    );
    let state = match picture.state {
        State::Stalled if picture.nodes.is_empty() => {
            return "The upgrade cannot be followed.".into();
        }
        State::Idle => format!("Idle, waiting for the upgrade to {target}"),
        State::Moving => format!("Moving to {target}"),
        State::Stalled => format!("Stalled on the way to {target}"),
        State::Landed => format!("Landed at {target}"),
    };
    let blind = match picture.watching {
        true => "",
        false => " That was last seen: the cluster cannot be read now.",
    };
    format!("{state}: {done} of {all} done.{blind}")
}

/// To be redrawn: no line is wider than the screen, and there are no more than `height`.
pub fn live_table(picture: &Picture, screen: Screen, height: usize) -> Vec<String> {
    let (top, mut causes) = (top(picture, screen), causes(picture, screen));
    // The nodes take an empty line, a heading and a count of the rest.
    let room = height.saturating_sub(top.len() + 3 + LEAST_ROWS.min(picture.nodes.len()));
    if causes.len() > room {
        causes.truncate(room.saturating_sub(1));
        causes.push("  [...] --once prints them all.".into());
    }
    let room = height.saturating_sub(top.len() + causes.len() + 3);
    let all = [top, causes, rows(picture, screen, room)].concat();
    let width = screen.width.unwrap_or(usize::MAX);
    all.iter().take(height).map(|it| cut(it, width)).collect()
}

/// To stay: every finding is whole, and a terminal keeps them in view by showing fewer nodes.
pub fn table(picture: &Picture, screen: Screen) -> Vec<String> {
    let busy = picture.count(Phase::Draining) + picture.count(Phase::Upgrading);
    let most = screen.width.map_or(usize::MAX, |_| busy.max(USUAL_ROWS));
    [
        top(picture, screen),
        rows(picture, screen, most),
        causes(picture, screen),
    ]
    .concat()
}

fn top(picture: &Picture, screen: Screen) -> Vec<String> {
    let style = match picture.state {
        State::Stalled => Style::Bad,
        State::Idle => Style::Faint,
        State::Moving | State::Landed => Style::Good,
    };
    let headline = screen.paragraph("", &headline(picture));
    let remarks = progress(picture).into_iter().chain(picture.pause.clone());
    let mut rest = String::from_iter(remarks.map(|it| screen.paragraph("", &it)));
    for alike in picture
        .control_plane
        .chunk_by(|one, next| one.name == next.name)
    {
        rest += &screen.paragraph(&format!("{:25}", alike[0].name), &members(alike));
    }
    let headline = headline.lines().map(|it| screen.paint(style, it));
    headline.chain(rest.lines().map(str::to_owned)).collect()
}

fn causes(picture: &Picture, screen: Screen) -> Vec<String> {
    let causes = digest::causes(&picture.findings);
    let causes = causes
        .iter()
        .map(|it| format!("\n{}", terminal::cause(it, false, screen)));
    String::from_iter(causes)
        .lines()
        .map(str::to_owned)
        .collect()
}

fn progress(picture: &Picture) -> Option<String> {
    let filled = (BAR * picture.count(Phase::Done)).checked_div(picture.nodes.len())?;
    let bar = "#".repeat(filled) + &"-".repeat(BAR - filled);
    let moved = picture
        .moved_at
        .map(|it| format!("; moved {} ago", ago(picture, it)));
    Some(format!(
        "[{bar}] {}{}",
        tally(&picture.nodes),
        moved.unwrap_or_default()
    ))
}

fn tally(nodes: &[NodeState]) -> String {
    let count = |phase: &Phase| {
        let count = nodes.iter().filter(|it| it.phase == *phase).count();
        (count > 0).then(|| format!("{count} {phase}"))
    };
    some_of(Phase::VARIANTS.iter().filter_map(count), usize::MAX)
}

/// The nodes that run a component, by its version there.
fn members(alike: &[Component]) -> String {
    let mut by_state = BTreeMap::<_, Vec<_>>::new();
    for component in alike {
        by_state
            .entry(standing(component))
            .or_default()
            .push(&component.node);
    }
    let states = by_state.iter().rev();
    Vec::from_iter(states.map(|(it, nodes)| format!("{it} on {}", some_of(nodes, 3)))).join("; ")
}

fn standing(component: &Component) -> String {
    match (&component.version, component.ready) {
        (None, _) => "no Pod".into(),
        (Some(version), true) => version.clone(),
        (Some(version), false) => format!("{version} (not ready)"),
    }
}

fn rows(picture: &Picture, screen: Screen, most: usize) -> Vec<String> {
    const PHASE: usize = "upgrading".len();
    const TIME: usize = "10days 23h".len();
    const REMARK: usize = "100 Pods left".len();
    let (shown, rest) = picture.nodes.split_at(most.min(picture.nodes.len()));
    let widest =
        |text: fn(&NodeState) -> &str| shown.iter().map(|it| display_width(text(it))).max();
    let Some((names, versions)) = widest(|it| &it.name).zip(widest(|it| &it.version)) else {
        return vec![];
    };
    let versions = versions.clamp("VERSION".len(), 20);
    let others = versions + PHASE + TIME + REMARK + 4 * 2;
    let room = screen
        .width
        .unwrap_or(usize::MAX)
        .saturating_sub(others + 1);
    let names = names.min(room).max("NODE".len());
    let line = |[name, version, phase, time, remark]: [&str; 5]| {
        let (name, version) = (shortened(name, names), shortened(version, versions));
        let line =
            format!("{name:names$}  {version:versions$}  {phase:PHASE$}  {time:TIME$}  {remark}");
        line.trim_end().to_owned()
    };
    let heading = screen.paint(Style::Faint, &line(["NODE", "VERSION", "PHASE", "FOR", ""]));
    let row = |node: &NodeState| {
        let time = (node.phase != Phase::Waiting).then(|| ago(picture, node.since));
        let (phase, remark) = (node.phase.to_string(), remark(node).unwrap_or_default());
        line([
            &node.name,
            &node.version,
            &phase,
            &time.unwrap_or_default(),
            &remark,
        ])
    };
    let rest = (!rest.is_empty()).then(|| format!("and {} more: {}", rest.len(), tally(rest)));
    let rows = shown.iter().map(row).chain(rest);
    [String::new(), heading].into_iter().chain(rows).collect()
}

fn remark(node: &NodeState) -> Option<String> {
    match node.pods_left {
        Some(count) => Some(format!("{} left", counted(count, "Pod"))),
        None if !node.ready => Some("not Ready".into()),
        None => node.cordoned.then(|| "cordoned".into()),
    }
}

fn ago(picture: &Picture, time: Timestamp) -> String {
    span(Duration::from_secs(age(picture.checked_at, time).as_secs()))
}

/// Names of nodes differ at either end, so the middle goes.
fn shortened(name: &str, width: usize) -> String {
    let characters = Vec::from_iter(name.chars());
    if characters.len() <= width {
        return name.into();
    }
    let (start, end) = ((width - 1) / 2, characters.len() - width / 2);
    String::from_iter(
        characters[..start]
            .iter()
            .chain(&['~'])
            .chain(&characters[end..]),
    )
}

/// A line that wrapped would take more rows than are taken back.
fn cut(line: &str, width: usize) -> String {
    if display_width(line) < width {
        return line.into();
    }
    let ends = line.char_indices().map(|(at, _)| &line[..at]);
    let kept = ends.take_while(|it| display_width(it) + 1 < width).last();
    let reset = if line.contains('\x1b') { "\x1b[0m" } else { "" };
    format!("{}~{reset}", kept.unwrap_or_default())
}

/// A line for each thing that is not as it was `before`, with the state last.
pub fn changes(before: &Picture, now: &Picture) -> String {
    let mut lines = vec![];
    let known = BTreeMap::from_iter(before.nodes.iter().map(|it| (&it.name, it)));
    for node in now
        .nodes
        .iter()
        .filter(|it| known.get(&it.name) != Some(it))
    {
        let facts = [format!("{} at {}", node.phase, node.version)]
            .into_iter()
            .chain(remark(node));
        let since = (node.phase != Phase::Waiting && !known.contains_key(&node.name))
            .then(|| format!("since {}", node.since));
        lines.push(format!(
            "node {}: {}",
            node.name,
            some_of(facts.chain(since), 3)
        ));
    }
    let is_new = |it: &&Component| !before.control_plane.contains(it);
    let components = now.control_plane.iter().filter(is_new);
    lines.extend(components.map(|it| format!("{} on {}: {}", it.name, it.node, standing(it))));
    let has =
        |all: &Picture, one: &Finding| all.findings.iter().any(|it| it.fault() == one.fault());
    let over = before
        .findings
        .iter()
        .filter(|it| now.watching && !has(now, it));
    lines.extend(over.map(|it| {
        let object = it
            .object
            .iter()
            .map(ToString::to_string)
            .chain(it.server.clone());
        format!(
            "over: {}",
            some_of([it.code.to_string()].into_iter().chain(object), 2)
        )
    }));
    let is_told = |one: &&Finding| {
        let mut told = before.findings.iter();
        told.any(|it| (it.fault(), it.severity) == (one.fault(), one.severity))
    };
    lines.extend(now.findings.iter().filter(|it| !is_told(it)).map(in_a_line));
    lines.extend(now.pause.clone().filter(|_| now.pause != before.pause));
    lines.extend(Some(headline(now)).filter(|it| *it != headline(before)));
    lines
        .iter()
        .map(|line| format!("{} {line}\n", now.checked_at))
        .collect()
}

pub fn in_a_line(finding: &Finding) -> String {
    let Finding {
        code,
        message,
        brief_evidence,
        remedy,
        ..
    } = finding;
    let mut line = format!(
        "{} {code}: {message} {}",
        finding.label(),
        brief_evidence.replace('\n', " ")
    );
    if finding.blocks() {
        line += &format!(" Fix: {}", remedy.advice);
        line.extend(remedy.commands.iter().map(|it| format!(" `{it}`")));
    }
    line.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{findings::Code, fixtures::*, model::Outlook};

    const TERMINAL: Screen = Screen {
        width: Some(80),
        colour: true,
    };

    fn picture(nodes: usize, findings: usize) -> Picture {
        let node = |index| NodeState {
            name: format!("ip-10-0-{index}-17.eu-central-1.compute.internal"),
            version: "v1.33.4+rke2r1".into(),
            phase: if index < 2 {
                Phase::Draining
            } else {
                Phase::Waiting
            },
            since: minutes_ago(5),
            pods_left: (index < 2).then_some(110),
            ready: true,
            cordoned: index < 2,
        };
        let finding = |index| {
            let message = format!("Budget {index} {}.", "is very long ".repeat(20));
            let finding = Finding::blocker(Code::PdbExhausted, Outlook::Unknown, message);
            finding
                .concerning(format!("{index}"))
                .remedy("Mend it.")
                .command("x".repeat(200))
        };
        let picture = Picture {
            state: State::Moving,
            target_version: Some("v1.34.3+rke2r1".into()),
            checked_at: now(),
            watching: true,
            nodes: (0..nodes).map(node).collect(),
            findings: (0..findings).map(finding).collect(),
            ..Picture::default()
        };
        picture.printable()
    }

    #[test]
    fn five_hundred_nodes_fit_a_small_terminal_with_the_worst_in_view() {
        for findings in [0, 1, 50] {
            let lines = live_table(&picture(500, findings), TERMINAL, 23);
            let text = lines.join("\n");
            assert!(lines.len() <= 23, "{text}");
            assert!(lines.iter().all(|it| display_width(it) < 80), "{text}");
            let worst =
                "ip-10-0-0-17~ute.internal  v1.33.4+rke2r1  draining   5m          110 Pods left";
            assert!(text.contains(worst), "{text}");
            assert!(
                text.ends_with(" waiting") && text.contains(" more: "),
                "{text}"
            );
        }
        assert_eq!(live_table(&picture(500, 50), TERMINAL, 2).len(), 2);
    }

    #[test]
    fn a_log_gets_a_line_for_each_change_and_none_for_time() {
        let (before, mut after) = (picture(3, 1), picture(3, 1));
        after.checked_at = minutes_ago(-1);
        assert_eq!(changes(&before, &after), "");
        after.nodes[0].pods_left = Some(1);
        after.findings.clear();
        assert_eq!(
            changes(&before, &after),
            "2030-01-01T00:01:00Z node ip-10-0-0-17.eu-central-1.compute.internal: draining at v1.33.4+rke2r1, 1 Pod left\n\
             2030-01-01T00:01:00Z over: pdb_exhausted\n"
        );
    }
}
