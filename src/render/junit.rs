//! For CI: a suite for the cluster and for each node, and a case for each check.

mod route;

use std::{borrow::Cow, collections::BTreeMap, io, ptr};

use quick_xml::{Writer, events::BytesText};

use super::{
    Document,
    repeats::{self, Words},
    unexplained,
};
use crate::{
    findings::{Check, Cost, Finding, Origin, Status},
    report::{
        Report, Verdict,
        digest::{self, Fault},
        summary::{self, TO_ACCEPT},
    },
    text::{printable_line, some_of},
};

type Xml = Writer<Vec<u8>>;

struct Case {
    name: String,
    /// `failure`, `error` or `skipped`, with its message and its text. None if it passed.
    result: Option<(&'static str, String, String)>,
    output: String,
}

/// The suite in which each finding is told in full, by its words and its evidence.
type Told<'a> = BTreeMap<(Words<'a>, &'a str), String>;

pub fn render(document: &Document) -> String {
    let mut told = Told::new();
    for (node, report) in document.reports() {
        for it in &report.findings {
            let suite = || suite_name(node, report);
            told.entry((repeats::words(it), &it.evidence))
                .or_insert_with(suite);
        }
    }
    let suites: Vec<_> = document
        .reports()
        .map(|(node, it)| (node, it, cases(document, node, it, &told)))
        .collect();
    let mut xml = Xml::new_with_indent(vec![], ' ', 2);
    // Writing to memory does not fail.
    let _ = xml
        .create_element("testsuites")
        .with_attribute(("name", "admission_ready"))
        .with_attributes(counts(suites.iter().flat_map(|it| &it.2)))
        .write_inner_content(|xml| {
            suites
                .iter()
                .try_for_each(|(node, report, cases)| suite(xml, *node, report, cases))
        });
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n",
        String::from_utf8_lossy(&xml.into_inner())
    )
}

fn counts<'a>(
    cases: impl Iterator<Item = &'a Case> + Clone,
) -> [(&'static str, Cow<'static, str>); 4] {
    let results = cases.clone().flat_map(|it| &it.result);
    let with = |element| results.clone().filter(|it| it.0 == element).count();
    let all = [
        ("tests", cases.count()),
        ("failures", with("failure")),
        ("errors", with("error")),
        ("skipped", with("skipped")),
    ];
    all.map(|(name, count)| (name, count.to_string().into()))
}

fn suite_name(node: Option<&str>, report: &Report) -> String {
    match (node, &report.cluster) {
        (Some(name), _) => format!("node {}", printable_line(name)),
        (None, Some(cluster)) => format!("cluster {}", cluster.context),
        (None, None) => "admission_ready".into(),
    }
}

fn suite(xml: &mut Xml, node: Option<&str>, report: &Report, cases: &[Case]) -> io::Result<()> {
    let (name, cluster) = (suite_name(node, report), report.cluster.as_ref());
    let checked_at = report.checked_at.map(|it| it.to_string());
    let verdict = report.verdict.to_string();
    let properties = [
        ("verdict", Some(verdict.as_str())),
        (
            "not_asked",
            report.not_asked.as_ref().map(|it| it.message.as_str()),
        ),
        ("context", cluster.map(|it| it.context.as_str())),
        ("server", cluster.map(|it| it.server.as_str())),
        ("version", cluster.and_then(|it| it.version.as_deref())),
        ("target_version", report.target_version.as_deref()),
        ("checked_at", checked_at.as_deref()),
        ("module_version", report.module_version.as_deref()),
    ];
    let options = report.asked.options.iter();
    let options = options.map(|(name, value)| (format!("option.{name}"), value.clone()));
    let versions = report.asked.versions().map(|it| ("kubelet".into(), it));
    let properties = properties.into_iter();
    let properties = properties.filter_map(|(name, value)| Some((name.into(), value?.into())));
    let properties = properties.chain(options).chain(versions);
    xml.create_element("testsuite")
        .with_attribute(("name", name.as_str()))
        .with_attributes(counts(cases.iter()))
        .with_attributes(
            checked_at
                .as_deref()
                .map(|it| ("timestamp", it.trim_end_matches('Z'))),
        )
        .write_inner_content(|xml| {
            xml.create_element("properties")
                .write_inner_content(|xml| {
                    for (name, value) in properties {
                        xml.create_element("property")
                            .with_attributes([("name", &*name), ("value", &*value)])
                            .write_empty()?;
                    }
                    Ok(())
                })?;
            cases.iter().try_for_each(|it| case(xml, &name, it))
        })
        .map(drop)
}

fn case(xml: &mut Xml, suite: &str, case: &Case) -> io::Result<()> {
    xml.create_element("testcase")
        .with_attributes([("classname", suite), ("name", &case.name)])
        .write_inner_content(|xml| {
            if let Some((element, message, text)) = &case.result {
                xml.create_element(*element)
                    .with_attribute(("message", message.as_str()))
                    .write_text_content(BytesText::new(text))?;
            }
            if !case.output.is_empty() {
                xml.create_element("system-out")
                    .write_text_content(BytesText::new(&case.output))?;
            }
            Ok(())
        })
        .map(drop)
}

fn cases(document: &Document, node: Option<&str>, report: &Report, told: &Told) -> Vec<Case> {
    let names = report.checks.iter().map(|it| it.name);
    let names = names
        .chain(report.findings.iter().map(|it| it.check))
        .chain(report.skipped_checks.iter().map(|it| it.check));
    let plain = |name: &str, element, message: &str| Case {
        name: name.into(),
        result: Some((element, printable_line(message), String::new())),
        output: String::new(),
    };
    let element = if document.ready { "skipped" } else { "error" };
    let no_verdict = unexplained(report).map(|why| plain("verdict", element, why));
    let waived = digest::waived(&report.waived).into_iter().map(|it| Case {
        output: it.finding.message.clone(),
        ..plain(
            &format!("waived {}", title(&it.finding)),
            "skipped",
            &it.why(),
        )
    });
    let not_run = document.not_run().into_iter().filter(|_| node.is_none());
    let not_run = not_run.map(|name| plain(name, "skipped", "not run"));
    let of_servers = (!report.server_warnings.is_empty()).then(|| Case {
        name: "server warnings".into(),
        result: None,
        output: report.server_warnings.join("\n"),
    });
    let unsure = (report.verdict == Verdict::Unsure).then(|| {
        let waivers = report.suggested_waivers.iter().map(|it| format!("{it}\n"));
        Case {
            output: format!("{TO_ACCEPT}\n{}", String::from_iter(waivers)),
            ..plain(
                "verdict",
                "skipped",
                report.summary.first().unwrap_or(&report.msg),
            )
        }
    });
    let (suite, faults) = (suite_name(node, report), digest::faults(&report.findings));
    let copies = faults.iter().filter(|it| !it.finding.lists_gaps());
    let copies = copies.flat_map(|fault| {
        fault
            .copies
            .iter()
            .map(|it| (ptr::from_ref(*it), fault.finding.check))
    });
    let tellers = BTreeMap::from_iter(copies);
    let elsewhere = |finding: &Finding| {
        let check = tellers.get(&ptr::from_ref(finding))?;
        match told.get(&(repeats::words(finding), &finding.evidence)) {
            Some(other) if *other != suite => Some(format!("the suite {other}")),
            _ => (*check != finding.check).then(|| format!("the case {check}")),
        }
    };
    let ran = digest::distinct(names).map(|name| of_check(report, name, &faults, &elsewhere));
    no_verdict
        .or(unsure)
        .into_iter()
        .chain(ran)
        .chain(route::cases(report))
        .chain(of_servers)
        .chain(waived)
        .chain(not_run)
        .collect()
}

fn title(finding: &Finding) -> String {
    let object = finding.object.as_ref().map(|it| format!(" {}", it.path()));
    format!("{}{}", finding.code, object.unwrap_or_default())
}

/// `elsewhere` gives the place that tells a finding, if that is another. `all` are of every check.
fn of_check(
    report: &Report,
    name: Origin,
    all: &[Fault],
    elsewhere: &dyn Fn(&Finding) -> Option<String>,
) -> Case {
    let describe = |fault: &Fault| match elsewhere(fault.finding) {
        Some(place) => format!(
            "{} {}: see {place}\n",
            fault.finding.label(),
            title(fault.finding)
        ),
        // The other checks' cases refer to this one, so it has their requests too.
        None if fault.finding.request.is_some() => {
            let whole = all.iter().find(|it| ptr::eq(it.finding, fault.finding));
            describe(whole.unwrap_or(fault))
        }
        None => describe(fault),
    };
    let own = digest::faults(report.findings.iter().filter(|it| it.check == name));
    let risks_fail = report.verdict == Verdict::Unsure && !report.ready;
    let (failing, warnings): (Vec<_>, Vec<_>) =
        (own.iter()).partition(|it| it.finding.blocks() || (it.finding.risk && risks_fail));
    let status = report
        .checks
        .iter()
        .find(|it| it.name == name)
        .map(|it| it.status);
    let mut left_out = digest::left_out(report, name);
    let result = match status {
        _ if !failing.is_empty() => {
            let titles = some_of(failing.iter().map(|it| title(it.finding)), 5);
            Some((
                "failure",
                titles,
                failing.into_iter().map(describe).collect(),
            ))
        }
        Some(status @ (Status::Incomplete | Status::Skipped)) => {
            let why = std::mem::take(&mut left_out).join("; ");
            Some(("skipped", format!("{status}: {why}"), String::new()))
        }
        _ => None,
    };
    let mut output: String = warnings.into_iter().map(describe).collect();
    output.extend(left_out.iter().map(|it| format!("left out: {it}\n")));
    if name == Check::Rollout {
        output.extend(report.rollout.iter().map(|it| format!("{it}\n")));
    }
    let whose = |it: &Cost| it.plan.as_ref().map_or(Check::Rollout, |_| Check::Plans);
    let costs = report.cost.iter().filter(|it| name == whose(it));
    output.extend(
        costs
            .flat_map(|it| summary::cost(report, it, usize::MAX))
            .map(|it| it + "\n"),
    );
    Case {
        name: name.to_string(),
        result,
        output,
    }
}

fn describe(fault: &Fault) -> String {
    let Finding { code, remedy, .. } = fault.finding;
    if let Some(to) = &fault.finding.step {
        return format!("{code}: see the case \"{}\".\n", route::name(to));
    }
    if fault.finding.routine {
        return format!("routine {code}: {}\n", fault.message);
    }
    let object = fault.unnamed_object().map(|it| format!("object: {it}"));
    let servers = fault.servers.iter().map(|it| format!("on: {it}"));
    let lines = object.into_iter().chain(servers);
    let lines = lines.chain(fault.evidence.lines().map(|it| format!("seen: {it}")));
    let details: String = lines.map(|it| format!("  {it}\n")).collect();
    format!(
        "{} {code}{}: {}\n{details}  fix: {remedy}\n",
        fault.finding.label(),
        fault.outlook(),
        fault.message
    )
}
