//! The findings as a numbered list: an entry for each cause, in the order of their rank.

use std::mem;

use crate::{
    findings::{Code, Finding},
    model::Object,
    render::repeats,
    report::digest::{self, Cause, Fault},
    text::{excerpt, some_of, uncapitalised},
};

/// Of more faults only the first stands in the list, so that the next cause is in sight.
const MOST_IN_PLACE: usize = 2;
/// Of evidence in the list, such as the names of hundreds of nodes.
const LONGEST_LINE: usize = 400;

pub struct Task {
    pub number: usize,
    pub label: &'static str,
    /// None for the parts that have no verdict.
    pub code: Option<Code>,
    pub outlook: &'static str,
    pub shown: Vec<Row>,
    /// For the end of the page.
    pub rest: Vec<Row>,
    /// Likewise: the lines of `shown` that were cut short, whole.
    pub long_lines: Vec<String>,
}

#[derive(Default)]
pub struct Row {
    pub message: String,
    pub object: Option<Object>,
    pub seen: Vec<String>,
    pub advice: String,
    pub commands: Vec<String>,
}

/// Hands out the numbers, which run through all the lists of a sheet.
pub struct Lists {
    pub count: usize,
    pub names_servers: bool,
}

impl Lists {
    pub fn of(&mut self, findings: &[Finding]) -> Vec<Task> {
        let task = |Cause { first, cures }: Cause| {
            let faults = || cures.iter().flat_map(|it| &it.faults);
            let rows = faults().map(|it| self.row(it)).collect();
            Task {
                code: Some(first.code),
                outlook: faults().next().map_or("", Fault::outlook),
                ..self.task(first.label(), rows)
            }
        };
        digest::causes(findings).into_iter().map(task).collect()
    }

    /// Of the parts that have no verdict, each with the reason and its place.
    pub fn failures<'a>(&mut self, all: impl Iterator<Item = (&'a str, String)>) -> Option<Task> {
        let rows = Vec::from_iter(all.map(|(why, place)| Row {
            message: why.into(),
            seen: vec![place],
            advice: "Mend that, and check again.".into(),
            ..Row::default()
        }));
        (!rows.is_empty()).then(|| self.task("no verdict", rows))
    }

    fn task(&mut self, label: &'static str, mut shown: Vec<Row>) -> Task {
        let mut rest = shown.split_off(match shown.len() {
            few @ ..=MOST_IN_PLACE => few,
            _ => 1,
        });
        say_advice_once(&mut shown);
        say_advice_once(&mut rest);
        let lines = shown.iter_mut().flat_map(|it| &mut it.seen);
        let long = lines.filter(|it| it.len() > LONGEST_LINE);
        let long_lines = Vec::from_iter(long.map(|line| {
            let start = excerpt(line);
            mem::replace(line, start)
        }));
        self.count += 1;
        Task {
            number: self.count,
            label,
            code: None,
            outlook: "",
            shown,
            rest,
            long_lines,
        }
    }

    fn row(&self, fault: &Fault) -> Row {
        let servers = (self.names_servers && !fault.servers.is_empty())
            .then(|| format!("On {}.", some_of(&fault.servers, usize::MAX)));
        let evidence = fault.evidence.lines().map(String::from);
        let object = fault.unnamed_object().map(|it| format!("Object: {it}"));
        Row {
            message: fault.message.clone(),
            object: fault.finding.object.clone(),
            seen: servers.into_iter().chain(evidence).chain(object).collect(),
            advice: fault.finding.remedy.advice.clone(),
            commands: fault.finding.remedy.commands.clone(),
        }
    }
}

fn say_advice_once(rows: &mut [Row]) {
    for alike in rows.chunk_by_mut(|one, next| one.advice == next.advice) {
        alike[1..].iter_mut().for_each(|it| it.advice.clear());
    }
}

impl Task {
    pub fn is_continued(&self) -> bool {
        !self.rest.is_empty() || !self.long_lines.is_empty()
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.shown.iter().chain(&self.rest)
    }

    /// The first few objects of the rest.
    pub fn others(&self) -> String {
        let objects = self.rest.iter().flat_map(|it| &it.object);
        some_of(digest::distinct(objects.map(Object::id)), 4)
    }
}

/// The cluster's findings and its nodes'. What several nodes have alike is one, which names them.
pub fn pooled<'a>(all: impl Iterator<Item = (Option<&'a str>, &'a Finding)>) -> Vec<Finding> {
    let by_nodes = repeats::by_nodes(all, |&it| (repeats::words(it), &it.evidence));
    let placed = by_nodes.into_iter().flat_map(|(nodes, findings)| {
        let place = place(&nodes);
        findings.into_iter().map(move |it| match it.lists_gaps() {
            // Their own section has the gaps and their nodes, so all of these are one.
            true => Finding {
                message: String::new(),
                evidence: String::new(),
                ..it.clone()
            },
            false => it.clone().seen(&place),
        })
    });
    placed.collect()
}

/// Such as "On nodes a, b." Empty for the cluster itself.
pub fn place(nodes: &[&str]) -> String {
    match nodes {
        [] => String::new(),
        _ => format!("On {}.", uncapitalised(&repeats::named(nodes))),
    }
}
