//! For a change ticket.

mod route;

use std::collections::BTreeMap;

use super::{Document, NO_CLUSTER, repeats, unexplained};
use crate::{
    findings::{Cost, Finding, Remedy, Status, cost::time},
    report::{
        Asked, Report,
        digest::{self, Fault},
        route::how_often_paid,
        summary::TO_ACCEPT,
    },
    text::{counted, printable_line, some_of},
};

/// A heading names so many nodes.
const MOST_IN_A_HEADING: usize = 6;

pub fn render(document: &Document) -> String {
    let places = places(document);
    let sections = [
        opening(document),
        checks(document),
        findings(&places),
        route::section(document),
        suggested_waivers(document),
        costs(document),
        asked(document),
        server_warnings(document),
        routine(document),
        waived(document),
        addons(document),
        rollout(document),
    ];
    Vec::from_iter(sections.into_iter().filter(|it| !it.is_empty())).join("\n")
}

/// Someone else's words, which stay words within a line, a heading or a cell.
fn text(words: &str) -> String {
    let words = printable_line(words);
    Vec::from_iter(words.split_whitespace().map(word)).join(" ")
}

/// However many they are.
fn names(all: &[impl AsRef<str>]) -> String {
    some_of(all.iter().map(|it| text(it.as_ref())), usize::MAX)
}

fn word(word: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "-._:/@+#?=%!&$~".contains(it);
    let piece = |piece: &str| {
        let (run, mark) = piece.split_at(piece.trim_end_matches(|it| !is_plain(it)).len());
        let bare = run.trim_end_matches(['.', ':', '?', '!']);
        match would_link(run) {
            true => format!("`{bare}`{}{}", &run[bare.len()..], escaped(mark)),
            false => escaped(piece),
        }
    };
    word.split_inclusive(|it| !is_plain(it))
        .map(piece)
        .collect()
}

/// Whether some viewer makes a link or a mention of it however it is escaped. None does in code.
fn would_link(run: &str) -> bool {
    let run = run.to_lowercase();
    let after = |marks: &'static [char]| run.split(marks).skip(1);
    let is_domain = |rest: &str| rest.chars().take(2).filter(|it| it.is_alphabetic()).count() == 2;
    let is_named = |rest: &str| rest.starts_with(char::is_alphanumeric);
    ["//", "www.", "mailto:", "@", "#"].iter().any(|it| run.contains(it))
        || after(&['.']).any(is_domain)
        // GitLab's merge requests, epics, snippets, milestones and labels.
        || after(&['!', '&', '$']).any(|rest| rest.starts_with(char::is_numeric))
        || run.strip_prefix(['%', '~']).is_some_and(is_named)
}

fn escaped(word: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in word.char_indices() {
        let is_within = word[..at].ends_with(char::is_alphanumeric)
            && word[at + character.len_utf8()..].starts_with(char::is_alphanumeric);
        match character {
            '_' if is_within => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' => escaped.extend(['\\', character]),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '~' | '$' => escaped += &format!("&#{};", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Nothing if there are no rows.
fn table<const N: usize>(
    title: &str,
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(|row| line(&row)).collect();
    if body.is_empty() {
        return body;
    }
    format!(
        "{title}\n\n{}{}{body}",
        line(&head.map(String::from)),
        line(&head.map(|_| "---".into()))
    )
}

fn opening(document: &Document) -> String {
    let reports = || document.reports().map(|(_, report)| report);
    let (verdict, is_whole) = (document.heading(), document.is_whole());
    let cluster = reports().find_map(|it| it.cluster.as_ref());
    let name = cluster.map(|it| format!(": {}", text(&it.context)));
    let all = reports().flat_map(|it| &it.findings);
    let count = document.waived().len();
    let facts = [
        ("API server", cluster.map(|it| it.server.clone())),
        ("Kubernetes", reports().find_map(Report::path)),
        (
            "Found",
            Some(digest::tally(all))
                .filter(|it| !it.is_empty())
                .or(is_whole.then(|| "nothing to mend".into())),
        ),
        ("Waived", (count > 0).then(|| counted(count, "finding"))),
        (
            "Checked at",
            reports()
                .filter_map(|it| it.checked_at)
                .max()
                .map(|it| it.to_string()),
        ),
        (
            "Checked by",
            reports()
                .find_map(|it| Some(format!("admission_ready {}", it.module_version.as_ref()?))),
        ),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, fact)| Some(format!("- **{name}:** {}\n", text(&fact?))));
    let failures = document.reports().filter_map(|(node, report)| {
        let place = node.map_or("The cluster".into(), |name| format!("Node {}", text(name)));
        Some(format!(
            "\n**{place} has no verdict.** {}\n",
            text(unexplained(report)?)
        ))
    });
    let unasked = match document.cluster {
        Some(report) => report.not_asked.as_ref().map(|it| it.message.as_str()),
        None => Some(NO_CLUSTER),
    };
    format!(
        "# {verdict}{}\n\n{}{}",
        name.unwrap_or_default(),
        unasked.map(|it| text(it) + "\n\n").unwrap_or_default(),
        String::from_iter(facts.chain(failures))
    )
}

fn checks(document: &Document) -> String {
    // Nodes that fared alike share a row.
    let all = document.reports().flat_map(|(node, report)| {
        let left_out = |name| digest::left_out(report, name).join("; ");
        report
            .statuses()
            .map(move |(name, status)| ((name, status, left_out(name)), node))
    });
    let ran = digest::grouped(all, |it| it.0.clone()).map(|((name, status, left_out), alike)| {
        let nodes = Vec::from_iter(alike.iter().filter_map(|it| it.1));
        let place = if nodes.is_empty() { "" } else { " on " };
        let status = match status {
            Status::Failed => format!("**{status}**"),
            _ => status.to_string(),
        };
        [
            format!("{name}{place}{}", names(&nodes)),
            status,
            text(&left_out),
        ]
    });
    let not_run = Some(document.not_run().join(", ")).filter(|it| !it.is_empty());
    let not_run = not_run.map(|names| {
        [
            names,
            "not run".into(),
            "everything: it was not asked for".into(),
        ]
    });
    table(
        "## Checks",
        ["Check", "Result", "Left out"],
        ran.chain(not_run),
    )
}

/// For what these nodes have in common. None for no node.
fn heading(nodes: &[&str]) -> Option<String> {
    match nodes.len() {
        0 => None,
        1..=MOST_IN_A_HEADING => Some(text(&repeats::named(nodes))),
        count => Some(format!("{count} nodes\n\nThey are {}.", names(nodes))),
    }
}

/// The findings by whose they are, those with a blocker first, and then those with a risk.
fn places<'a>(document: &Document<'a>) -> Vec<(String, Vec<&'a Finding>)> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for (nodes, all) in document.findings() {
        let of_nodes = heading(&nodes);
        for finding in all.into_iter().filter(|it| it.is_listed()) {
            let namespace = finding
                .object
                .as_ref()
                .and_then(|it| it.namespace.as_deref());
            let place = match (&of_nodes, namespace) {
                (Some(heading), _) => heading.clone(),
                (None, Some(name)) => format!("Namespace {}", text(name)),
                (None, None) => "Cluster-wide".into(),
            };
            places.entry(place).or_default().push(finding);
        }
    }
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|(_, all)| all.iter().map(|it| (!it.blocks(), !it.risk)).min());
    places
}

fn findings(places: &[(String, Vec<&Finding>)]) -> String {
    let mut text = String::from(if places.is_empty() {
        ""
    } else {
        "## Findings\n"
    });
    for (place, all) in places {
        text += &format!("\n### {place}\n");
        text += &faults(all);
    }
    text
}

fn faults(findings: &[&Finding]) -> String {
    let all = digest::faults(findings.iter().copied());
    let with_the_next = all.iter().zip(1..);
    String::from_iter(with_the_next.map(|(it, next)| fault(it, all.get(next))))
}

/// Where one culprit has several effects, its remedy comes after the last.
fn fault(fault: &Fault, next: Option<&Fault>) -> String {
    let Finding {
        code,
        remedy,
        object,
        ..
    } = fault.finding;
    let is_its_like = |it: &&Fault| {
        let other = it.finding;
        (other.code, &other.object, other.remedy.to_string()) == (*code, object, remedy.to_string())
    };
    let next = next.filter(is_its_like).filter(|_| object.is_some());
    let head = format!(
        "\n**{}** `{code}`{}: {}\n",
        fault.finding.label(),
        fault.outlook(),
        text(&fault.message)
    );
    if next.is_some_and(|it| (&it.evidence, &it.servers) == (&fault.evidence, &fault.servers)) {
        return head;
    }
    let remedy = if next.is_some() {
        &Remedy::default()
    } else {
        remedy
    };
    let details = [
        ("Object", fault.unnamed_object().unwrap_or_default()),
        ("On", some_of(&fault.servers, usize::MAX)),
        (
            "Seen",
            fault.evidence.replace(".\n", ". ").replace('\n', ". "),
        ),
        ("Fix", remedy.advice.clone()),
    ];
    let details = details.iter().filter(|(_, words)| !words.is_empty());
    let details: String = details
        .map(|(label, words)| format!("- {label}: {}\n", text(words)))
        .collect();
    format!("{head}\n{details}{}", fenced("sh", &remedy.commands))
}

/// Nothing if there are no lines.
fn fenced(language: &str, lines: impl IntoIterator<Item = impl ToString>) -> String {
    let lines = lines
        .into_iter()
        .map(|it| printable_line(&it.to_string()) + "\n");
    let code = String::from_iter(lines);
    let longest_run = code.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    match code.is_empty() {
        true => code,
        false => format!("\n{fence}{language}\n{code}{fence}\n"),
    }
}

fn suggested_waivers(document: &Document) -> String {
    let all = document.reports().flat_map(|it| &it.1.suggested_waivers);
    match fenced("yaml", digest::distinct(all)).as_str() {
        "" => String::new(),
        code => format!("## Waivers to paste\n\n{TO_ACCEPT}\n{code}"),
    }
}

fn server_warnings(document: &Document) -> String {
    let all = document.reports().flat_map(|it| &it.1.server_warnings);
    table(
        "## From the API servers",
        ["Warning"],
        digest::distinct(all).map(|it| [text(it)]),
    )
}

fn routine(document: &Document) -> String {
    let mut objects = BTreeMap::<_, Vec<String>>::new();
    let all = document.reports().flat_map(|(_, report)| &report.findings);
    for finding in all.filter(|it| it.routine) {
        let named = objects.entry(finding.code).or_default();
        named.extend(finding.object.as_ref().map(|it| text(&it.to_string())));
    }
    let rows = objects.into_iter().map(|(code, all)| {
        [
            format!("`{code}`"),
            some_of(digest::distinct(all.iter()), 20),
        ]
    });
    table(
        "## Routine\n\nA healthy install gives these warnings, and nothing need be done.",
        ["Code", "Objects"],
        rows,
    )
}

fn waived(document: &Document) -> String {
    let rows = document.waived().into_iter().map(|(nodes, it)| {
        let object = it.finding.object.as_ref().map(|it| text(&it.path()));
        let place = (!nodes.is_empty()).then(|| format!("on {}", names(&nodes)));
        [
            format!("{} `{}`", it.finding.label(), it.finding.code),
            Vec::from_iter(object.into_iter().chain(place)).join(" "),
            text(&it.finding.message),
            text(&it.terms.reason),
            it.terms
                .until
                .map_or("no end".into(), |day| day.to_string()),
        ]
    });
    table(
        "## Waived",
        ["Code", "Object", "Finding", "Reason", "Until"],
        rows,
    )
}

fn costs(document: &Document) -> String {
    let Some(report) = document.cluster.filter(|it| !it.cost.is_empty()) else {
        return String::new();
    };
    let sections = report.cost.iter().map(|it| {
        let about = match &it.plan {
            Some(plan) => Some(format!("### {}", text(&plan.to_string()))),
            None => report
                .rollout
                .as_ref()
                .map(|it| format!("The rollout has {it}")),
        };
        about.map(|it| it + "\n\n").unwrap_or_default() + &cost(report, it)
    });
    format!(
        "## {}\n\n{}",
        Cost::TITLE,
        Vec::from_iter(sections).join("\n")
    )
}

fn cost(report: &Report, cost: &Cost) -> String {
    let likely = text(&cost.likely(&how_often_paid(report, cost)));
    if cost.batches.is_empty() {
        return likely + "\n";
    }
    let batches = cost
        .batches
        .iter()
        .zip(1..)
        .map(|(it, number): (_, usize)| {
            let hangs = Some(text(&it.hangs())).filter(|it| !it.is_empty());
            let hangs = hangs.map(|it| format!(" (**{it}**)")).unwrap_or_default();
            [
                number.to_string(),
                names(&it.nodes) + &hangs,
                time(it.likely_seconds),
                time(it.worst_seconds),
            ]
        });
    let down = cost.down.iter().map(|it| {
        let workload = text(&it.workload.to_string());
        [
            workload,
            it.how_long(),
            it.why().into(),
            it.batch.to_string(),
        ]
    });
    let lost = cost.empty_dirs.iter().map(|it| {
        [
            text(&it.workload.to_string()),
            names(&it.volumes),
            it.pods.to_string(),
        ]
    });
    let or = |table: String, none: &str| {
        if table.is_empty() {
            format!("{none}\n")
        } else {
            table
        }
    };
    let times = format!("{likely}\n\n{}", text(&cost.worst_case.to_string()));
    [
        table(&times, ["Batch", "Nodes", "Likely", "At worst"], batches),
        or(
            table(
                Cost::DOWN,
                ["Workload", "Down", "Why", "First in batch"],
                down,
            ),
            Cost::NONE_DOWN,
        ),
        or(
            table(Cost::LOST, ["Workload", "Volumes", "Pods"], lost),
            Cost::NONE_LOST,
        ),
    ]
    .join("\n")
}

fn asked(document: &Document) -> String {
    let Some(asked) = document.asked() else {
        return String::new();
    };
    let options = asked.options.iter();
    let options = options.map(|(name, value)| format!("- {}: {}\n", text(name), text(value)));
    let options = Some(String::from_iter(options)).filter(|it| !it.is_empty());
    let options = options.map_or("No option was given.\n".into(), |it| {
        format!("These options were given.\n\n{it}")
    });
    let versions = asked.node_versions.iter().map(|(version, nodes)| {
        [
            text(version),
            nodes.len().to_string(),
            text(&some_of(nodes, 20)),
        ]
    });
    let versions = table(
        "\nThe nodes run these versions.",
        ["Kubelet", "Nodes", "Names"],
        versions,
    );
    format!("## {}\n\n{options}{versions}", Asked::TITLE)
}

fn addons(document: &Document) -> String {
    let rows = document
        .cluster
        .iter()
        .flat_map(|it| it.addons())
        .map(|it| {
            let age = counted(it.table_age_days as usize, "day");
            [
                text(&it.title()),
                text(&it.object.to_string()),
                it.status.to_string(),
                text(&it.reason),
                format!("{}, {age} old", it.table_date),
            ]
        });
    table(
        "## Add-ons",
        ["Add-on", "Object", "Status", "Why", "Table"],
        rows,
    )
}

fn rollout(document: &Document) -> String {
    let Some(rollout) = document.cluster.and_then(Report::uncosted_rollout) else {
        return String::new();
    };
    let rows = rollout.batches.iter().zip(1..);
    let rows = rows.map(|(batch, number): (_, usize)| [number.to_string(), names(batch)]);
    table(
        &format!("## Rollout\n\n{}", text(&rollout.to_string())),
        ["Batch", "Nodes"],
        rows,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_a_viewer_would_link_is_code() {
        for expected in [
            "see `www`. or `WWW.A.B`, (`www`.\\*a)",
            "`example.com/a?b=1&c=2`. `bücher.de` `//host` `HTTP://a`",
            "`me@a.b`! `mailto:me` `@team/all`, `#12` `!12` `&12` `$12` `%12` `~bug`",
            "v1.34.3, e.g. 20% of 10.0.0.1 &amp; CHG-1234. Done!",
        ] {
            let words = expected.replace(['`', '\\'], "").replace("&amp;", "&");
            assert_eq!(super::text(&words), expected);
        }
    }
}
