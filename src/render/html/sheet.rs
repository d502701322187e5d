//! All that the page says of one cluster and its nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    picture::Picture,
    tasks::{Lists, Task, place, pooled},
};
use crate::{
    findings::{
        Addon, Code, Cost, Finding, Origin, Standing, Status, Waived,
        cost::{Batch, time},
    },
    render::{Document, NO_CLUSTER, repeats, unexplained},
    report::{Asked, Report, Verdict, digest, route},
    text::{counted, printable_line, some_of},
};

pub struct Sheet<'a> {
    /// Starts its anchors, since a survey has many sheets.
    pub id: String,
    pub name: String,
    pub path: Option<String>,
    pub checked_at: Option<String>,
    pub verdict: Verdict,
    pub heading: &'static str,
    pub tally: String,
    /// An unsure run that does not fail.
    pub goes_on: bool,
    pub unasked: Option<&'a str>,
    /// The cluster's, or else a node's.
    pub report: Option<&'a Report>,
    pub asked: Option<&'a Asked>,
    /// A part has no verdict.
    pub has_failed: bool,
    pub due: Vec<Task>,
    pub warnings: Vec<Task>,
    pub route: Option<Route>,
    pub costs: Vec<(&'a Cost, Picture)>,
    pub addons: &'a [Addon],
    pub routine: BTreeMap<Code, BTreeSet<String>>,
    pub server_warnings: Vec<&'a String>,
    pub waived: Vec<(&'a Waived, String)>,
    pub suggested_waivers: Vec<String>,
    /// The checks' names by how they went.
    pub checks: Vec<(Status, String)>,
    /// Each with its nodes. Those of an incomplete check come first.
    pub left_out: Vec<(LeftOut, String)>,
    pub not_run: Vec<&'static str>,
}

/// Whether its check is complete all the same, that check, and what it left out.
type LeftOut = (bool, Origin, String);

pub struct Route {
    pub introduction: String,
    /// Each with its title, and a remark that may be empty.
    pub steps: Vec<(String, &'static str, Vec<Task>)>,
}

/// A section in a few words, which lead to it.
pub struct Figure {
    pub section: &'static str,
    pub title: &'static str,
    pub value: String,
}

impl<'a> Sheet<'a> {
    pub fn of(document: &Document<'a>, name: Option<&str>, id: String) -> Self {
        let reports = || document.reports().map(|it| it.1);
        let report = reports().next();
        let findings = pooled(each(document, |it| &it.findings));
        let mut lists = Lists {
            count: 0,
            names_servers: reports().any(|it| it.servers.len() > 1),
        };
        let (mut due, others): (Vec<_>, Vec<_>) = findings
            .iter()
            .cloned()
            .partition(|it| it.blocks() || it.risk);
        let tally = digest::tally(&due);
        // The route of a jump is only advice, so it must not hold what decides the verdict.
        let is_a_jump = !findings.iter().any(|it| it.blocks() && it.skips_a_minor());
        let moved = due.iter_mut().filter(|it| is_a_jump && it.step.is_some());
        let moved = Vec::from_iter(moved.map(|it| Finding {
            step: it.step.take(),
            ..it.clone()
        }));
        // In the page's order, for their numbers.
        let failures = lists.failures(placed(each(document, unexplained)));
        let has_failed = failures.is_some();
        let due = failures.into_iter().chain(lists.of(&due)).collect();
        let route = route(document, &moved, &mut lists);
        let warnings = lists.of(&others);
        let context = reports().find_map(|it| Some(it.cluster.as_ref()?.context.as_str()));
        let mut routine = BTreeMap::<_, BTreeSet<_>>::new();
        for it in findings.iter().filter(|it| it.routine) {
            let objects = routine.entry(it.code).or_default();
            objects.extend(it.object.as_ref().map(ToString::to_string));
        }
        let waived = document.waived().into_iter();
        let suggested = digest::distinct(reports().flat_map(|it| &it.suggested_waivers));
        let costs = document.cluster.iter().flat_map(|it| &it.cost);
        Self {
            id,
            name: printable_line(name.or(context).unwrap_or(match document.cluster {
                Some(it) if it.checks.is_empty() => "No cluster",
                Some(_) => "This host",
                None => "The nodes",
            })),
            path: reports().find_map(Report::path),
            checked_at: (reports().filter_map(|it| it.checked_at).max())
                .map(|it| it.strftime("%Y-%m-%d %H:%M UTC").to_string()),
            verdict: document.verdict,
            heading: document.heading(),
            tally,
            goes_on: document.ready && document.verdict == Verdict::Unsure,
            unasked: match document.cluster {
                Some(it) => it.not_asked.as_ref().map(|it| it.message.as_str()),
                None => Some(NO_CLUSTER),
            },
            report,
            asked: document.asked(),
            has_failed,
            due,
            warnings,
            route,
            costs: costs.map(|it| (it, Picture::of(it))).collect(),
            addons: document.cluster.map(Report::addons).unwrap_or_default(),
            routine,
            server_warnings: digest::distinct(reports().flat_map(|it| &it.server_warnings))
                .collect(),
            waived: waived.map(|(nodes, it)| (it, place(&nodes))).collect(),
            suggested_waivers: suggested.map(ToString::to_string).collect(),
            checks: checks(document),
            left_out: left_out(document),
            not_run: document.not_run(),
        }
    }

    fn steps(&self) -> &[(String, &'static str, Vec<Task>)] {
        self.route.as_ref().map_or(&[], |it| &it.steps)
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        let of_route = self.steps().iter().flat_map(|it| &it.2);
        self.due.iter().chain(of_route).chain(&self.warnings)
    }

    /// The task that says what is wrong with it, so that its row need not.
    pub fn task_of(&self, addon: &Addon) -> Option<&Task> {
        self.tasks().find(|task| {
            let mut objects = task.rows().flat_map(|it| &it.object);
            addon.status == Standing::Unsupported
                && matches!(task.code, Some(Code::AddonUnsupported | Code::AddonBreaks))
                && objects.any(|it| *it == addon.object)
        })
    }

    pub fn has_appendix(&self) -> bool {
        !self.costs.is_empty() || self.tasks().any(Task::is_continued)
    }

    /// A sentence, which only the rollout that the options describe has.
    pub fn safe_serial(&self, cost: &Cost) -> String {
        let rollout = self.report.and_then(|it| it.rollout.as_ref());
        let rollout = rollout.filter(|_| cost.plan.is_none());
        rollout.map(ToString::to_string).unwrap_or_default()
    }

    pub fn likely(&self, cost: &Cost) -> String {
        let how_often = self.report.map(|it| route::how_often_paid(it, cost));
        cost.likely(&how_often.unwrap_or_default())
    }

    fn likely_time(&self) -> Option<String> {
        let (report, costs) = (self.report?, self.costs.iter().map(|it| it.0));
        let alike = digest::grouped(costs, |it| route::how_often_paid(report, it));
        let times = alike.map(|(how_often, all)| {
            let seconds = all.iter().map(|it| it.likely_seconds);
            time(seconds.fold(0, u64::saturating_add)) + &how_often
        });
        times.reduce(|one, next| format!("{one}, and {next}"))
    }

    /// For a survey's table.
    pub fn drains(&self) -> String {
        let batches = || self.costs.iter().flat_map(|it| &it.0.batches);
        let all = Batch {
            will_hang: digest::distinct(batches().flat_map(|it| it.will_hang.clone())).collect(),
            may_hang: digest::distinct(batches().flat_map(|it| it.may_hang.clone())).collect(),
            ..Batch::default()
        };
        let time = self.likely_time().unwrap_or_default();
        match all.hangs().as_str() {
            "" => time,
            hangs => format!("{time}, but {hangs}"),
        }
    }

    pub fn figures(&self) -> Vec<Figure> {
        let some = |count, noun| (count > 0).then(|| counted(count, noun));
        let or_none = |count, noun| some(count, noun).or(Some("none".into()));
        let down = self.costs.iter().flat_map(|it| &it.0.down);
        let down = digest::distinct(down.map(|it| &it.workload)).count();
        let down = self.costs.first().and(or_none(down, "workload"));
        let fit = (self.addons.iter()).filter(|it| it.status == Standing::Supported);
        let fit = format!("{} of {}", fit.count(), self.addons.len());
        let warnings = self.warnings.iter().flat_map(Task::rows).count();
        let gaps = self.left_out.len() + self.not_run.len();
        let mut rows = self.costs.iter().flat_map(|it| &it.1.rows);
        let drains = match rows.any(|it| it.fate.hangs()) {
            true => "Drains, if none hangs",
            false => "Drains likely take",
        };
        let all = [
            ("route", "Route", some(self.steps().len(), "step")),
            ("cost", drains, self.likely_time()),
            ("cost", "Down for a while", down),
            (
                "addons",
                "Add-ons supported",
                self.addons.first().map(|_| fit),
            ),
            ("warnings", "Worth knowing", some(warnings, "warning")),
            ("waivers", "Waived", some(self.waived.len(), "finding")),
            ("unchecked", "Not checked", some(gaps, "item")),
        ];
        let figure = |(section, title, value): (_, _, Option<String>)| {
            value.map(|value| Figure {
                section,
                title,
                value,
            })
        };
        all.into_iter().filter_map(figure).collect()
    }
}

/// What `part` gives of every report, each with its node.
fn each<'a, I: IntoIterator>(
    document: &Document<'a>,
    part: impl Fn(&'a Report) -> I,
) -> impl Iterator<Item = (Option<&'a str>, I::Item)> {
    let reports = document.reports();
    reports.flat_map(move |(node, report)| part(report).into_iter().map(move |it| (node, it)))
}

/// Each once, with the nodes that have it.
fn placed<'a, T: Clone + Ord>(
    all: impl Iterator<Item = (Option<&'a str>, T)>,
) -> impl Iterator<Item = (T, String)> {
    let by_nodes = repeats::by_nodes(all, T::clone).into_iter();
    by_nodes.flat_map(|(nodes, all)| all.into_iter().map(move |it| (it, place(&nodes))))
}

fn left_out(document: &Document) -> Vec<(LeftOut, String)> {
    let all = each(document, |report| {
        report.statuses().flat_map(|(check, status)| {
            let lines = digest::left_out(report, check).into_iter();
            lines.map(move |it| (status != Status::Incomplete, check, it))
        })
    });
    let mut all = Vec::from_iter(placed(all));
    all.sort_by_key(|it| it.0.0);
    all
}

fn checks(document: &Document) -> Vec<(Status, String)> {
    let alike = digest::grouped(each(document, Report::statuses), |it| it.1);
    let named = alike.map(|((check, status), all)| {
        let nodes = some_of(all.iter().filter_map(|it| it.0), 5);
        match nodes.is_empty() {
            true => (status, check.to_string()),
            false => (status, format!("{check} (on {nodes})")),
        }
    });
    digest::grouped(named, |it| it.0)
        .map(|(status, all)| (status, some_of(all.iter().map(|it| &it.1), usize::MAX)))
        .collect()
}

/// `moved` are told above it.
fn route(document: &Document, moved: &[Finding], lists: &mut Lists) -> Option<Route> {
    let mut routes = document.reports().map(|it| &it.1.route);
    let steps = routes.find(|it| !it.is_empty())?;
    let titled = route::titled(steps).map(|(title, step)| {
        let findings = each(document, |report| {
            let own = report.route.iter().filter(|it| it.to == step.to);
            own.flat_map(|it| &it.findings)
        });
        let moved = moved.iter().filter(|it| it.step.as_ref() == Some(&step.to));
        let moved = BTreeSet::from_iter(moved.map(repeats::words));
        let tasks = lists.of(&pooled(
            findings.filter(|it| !moved.contains(&repeats::words(it.1))),
        ));
        let remark = match (moved.is_empty(), tasks.is_empty()) {
            (false, _) => "Some of what to do, above, first matters at this step.",
            (true, true) => route::NOTHING,
            (true, false) => "",
        };
        (title, remark, tasks)
    });
    Some(Route {
        introduction: route::introduction(steps),
        steps: titled.collect(),
    })
}
