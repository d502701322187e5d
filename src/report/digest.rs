//! Findings as people read them: each said once, grouped by cause, and ranked by harm.

use std::collections::{BTreeMap, BTreeSet};

use super::Report;
use crate::{
    findings::{Check, Code, Finding, Harm, Origin, Status, Waived},
    model::{Object, Outlook},
    text::{counted, some_of},
};

/// Of warnings that are alike, so many are spelled out. The rest are named.
const MOST_SHOWN: usize = 3;
const MOST_NAMED: usize = 50;

pub fn rank(finding: &Finding) -> (bool, bool, bool, Option<u8>, Harm, Code) {
    let outlook = finding.blocks().then_some(finding.outlook.hope());
    (
        !finding.blocks(),
        !finding.risk,
        finding.routine,
        outlook,
        finding.code.harm(),
        finding.code,
    )
}

/// One thing to read, however many servers or checks found it.
pub struct Fault<'a> {
    pub finding: &'a Finding,
    pub message: String,
    /// Empty where the checks' own lines have it.
    pub evidence: String,
    pub servers: BTreeSet<&'a str>,
    /// All that it stands for, `finding` first.
    pub copies: Vec<&'a Finding>,
}

/// The checks of drains name a budget's nodes each in its own way, and mean the same.
fn is_about_a_drains_budget(finding: &Finding) -> bool {
    let object = finding.object.as_ref();
    object.is_some_and(|it| it.kind == "PodDisruptionBudget")
        && [Check::Drain, Check::Plans, Check::Rollout]
            .iter()
            .any(|it| finding.check == *it)
}

/// Whether a check of the cluster's state warns of the very thing that has blocked another check.
fn foreshadows(warning: &Finding, blocker: &Finding) -> bool {
    use Code::*;
    let are_kin = matches!(
        (warning.code, blocker.code),
        (NodeNotReady, ControlPlaneNotReady)
            | (
                WebhookNoEndpoints,
                WebhookNoEndpoints | WebhookServiceMissing
            )
    );
    // A configuration has several webhooks, each with its own Service.
    let seen = warning.evidence.lines().next();
    are_kin
        && !warning.blocks()
        && blocker.blocks()
        && warning.object == blocker.object
        && blocker.evidence.lines().any(|it| Some(it) == seen)
}

/// In the order of their rank. Of copies that differ in rank, the gravest stands for all.
pub fn faults<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Fault<'a>> {
    let mut findings = Vec::from_iter(findings);
    findings.sort_by_key(|it| rank(it));
    let blockers = &findings[..findings.partition_point(|it| it.blocks())];
    let mut alike = BTreeMap::<_, Vec<Vec<&Finding>>>::new();
    for &finding in &findings {
        let graver = blockers.iter().find(|it| foreshadows(finding, it));
        let told = *graver.unwrap_or(&finding);
        let has_own_words = !told.lists_gaps() && !is_about_a_drains_budget(told);
        let key = (
            told.lists_gaps().then(|| rank(told)),
            &told.object,
            has_own_words.then(|| told.around_the_request()),
            &told.remedy.advice,
            told.request.as_ref().map(|_| &told.remedy.commands),
        );
        // What one check hears from one server in two ways is two faults.
        let differs = |it: &&Finding| {
            let is_heard_twice = (it.check, &it.server) == (finding.check, &finding.server)
                && (&it.message, &it.evidence) != (&finding.message, &finding.evidence);
            // A request that may fail must not be told as one that blocks.
            let requests = it.request.as_ref().zip(finding.request.as_ref());
            is_heard_twice || (requests.is_some_and(|(a, b)| a != b) && rank(it) != rank(finding))
        };
        let faults = alike.entry(key).or_default();
        match faults.iter_mut().find(|all| !all.iter().any(differs)) {
            Some(copies) => copies.push(finding),
            None => faults.push(vec![finding]),
        }
    }
    let mut all = Vec::from_iter(alike.into_values().flatten().map(Fault::of));
    all.sort_by_key(|it| rank(it.finding));
    all
}

/// Each once, however many servers or checks found it. Each list of gaps keeps its own words, and
/// so does each request.
pub fn waived<'a>(all: impl IntoIterator<Item = &'a Waived, IntoIter: Clone>) -> Vec<&'a Waived> {
    let all = all.into_iter();
    let faults = faults(all.clone().map(|it| &it.finding));
    let told = BTreeSet::from_iter(
        faults
            .iter()
            .flat_map(Fault::effects)
            .map(std::ptr::from_ref),
    );
    all.filter(|it| it.finding.lists_gaps() || told.contains(&std::ptr::from_ref(&it.finding)))
        .collect()
}

/// What a check left out, less what an earlier check's lines or a finding say already.
pub fn left_out(report: &Report, check: Origin) -> Vec<String> {
    let applies = |name| !report.statuses().any(|it| it == (name, Status::Skipped));
    let earlier = report
        .statuses()
        .map(|it| it.0)
        .take_while(|it| *it != check);
    let earlier = Vec::from_iter(earlier.filter(|it| applies(*it) && applies(check)));
    let (mut lines, mut tellers) = (vec![], vec![]);
    for reason in report.left_out(check) {
        let has_it = |it: &&Origin| report.left_out(**it).any(|it| it == reason);
        match earlier.iter().find(has_it) {
            Some(teller) => tellers.push(teller),
            None => lines.push(unrepeated(report, reason)),
        }
    }
    let count = counted(tellers.len(), "item");
    let tellers = some_of(earlier.iter().filter(|it| tellers.contains(it)), usize::MAX);
    lines.extend((!tellers.is_empty()).then(|| format!("{count} listed under {tellers}")));
    lines
}

/// A gap whose cause is a finding points to it.
pub fn unrepeated(report: &Report, gap: &str) -> String {
    let mut unanswered = report.findings.iter().filter(|it| it.is_unanswered());
    let pointer = unanswered.find_map(|it| {
        let what = gap.strip_suffix(&it.message)?;
        Some(format!("{what}see {}", it.code))
    });
    pointer.unwrap_or(gap.into())
}

impl<'a> Fault<'a> {
    fn of(copies: Vec<&'a Finding>) -> Self {
        let finding = copies[0];
        let checks = some_of(distinct(copies.iter().map(|it| it.check)), usize::MAX);
        let as_grave = copies.iter().filter(|it| rank(it) == rank(finding));
        let mut fault = Self {
            finding,
            message: String::new(),
            evidence: String::new(),
            servers: as_grave.filter_map(|it| it.server.as_deref()).collect(),
            copies,
        };
        fault.message = fault.sentence();
        match finding.lists_gaps() {
            true => fault.message = format!("Not everything was judged by {checks}."),
            false => fault.evidence = fault.seen(|it| &it.evidence),
        }
        // Each code takes a waiver of its own.
        let codes = distinct(fault.copies.iter().map(|it| it.code)).skip(1);
        if let others @ [_, ..] = &Vec::from_iter(codes)[..] {
            fault.message += &format!(" It is also reported as {}.", some_of(others, usize::MAX));
        }
        fault
    }

    /// A copy for each request that it holds up, `finding` first.
    fn effects(&self) -> Vec<&'a Finding> {
        let mut requests = BTreeSet::from_iter(&self.finding.request);
        let others = self.copies[1..].iter().copied().filter(|it| {
            self.finding.request.is_some()
                && it.request.as_ref().is_some_and(|it| requests.insert(it))
        });
        [self.finding].into_iter().chain(others).collect()
    }

    /// The finding's message, with every request in place of its own.
    pub fn sentence(&self) -> String {
        let requests = self
            .effects()
            .into_iter()
            .filter_map(|it| it.request.as_deref());
        match (
            self.finding.around_the_request(),
            &Vec::from_iter(requests)[..],
        ) {
            ((before, Some(after)), [most @ .., last]) if !most.is_empty() => {
                format!("{before}{} and {last}{after}", most.join(", "))
            }
            _ => self.finding.message.clone(),
        }
    }

    /// The evidence for all the requests, each line once, and the server's own words first.
    pub fn seen(&self, evidence: fn(&Finding) -> &String) -> String {
        let each = self
            .effects()
            .into_iter()
            .map(|it| self.beyond_the_message(evidence(it)));
        let mut lines = Vec::from_iter(each.flat_map(|it| it.lines().enumerate()));
        lines.sort_by_key(|it| it.0 > 0);
        Vec::from_iter(distinct(lines.into_iter().map(|it| it.1))).join("\n")
    }

    /// Without a first line that the message has quoted whole.
    fn beyond_the_message<'e>(&self, evidence: &'e str) -> &'e str {
        let (first, rest) = evidence.split_once('\n').unwrap_or((evidence, ""));
        match self
            .message
            .trim_end_matches('.')
            .ends_with(&format!(": {first}"))
        {
            true => rest,
            false => evidence,
        }
    }

    /// As a waiver names it, unless the message shows that.
    pub fn unnamed_object(&self) -> Option<String> {
        self.finding.unnamed_object()
    }

    /// Only a blocker's matters.
    pub fn outlook(&self) -> &'static str {
        match self.finding.outlook {
            _ if !self.finding.blocks() => "",
            Outlook::Permanent => " (will not heal)",
            Outlook::Unknown => " (may heal)",
            Outlook::Transient => " (heals by itself)",
        }
    }
}

/// The faults of one cause that the same advice mends.
pub struct Cure<'a> {
    pub advice: &'a str,
    pub faults: Vec<Fault<'a>>,
}

impl<'a> Cure<'a> {
    /// Every blocker, or the first few warnings and a sentence that names the others.
    pub fn shown(&self) -> (&[Fault<'a>], Option<String>) {
        let is_named = |it: &Fault| !it.finding.blocks() && it.finding.object.is_some();
        if self.faults.len() <= MOST_SHOWN + 1 || !self.faults.iter().all(is_named) {
            return (&self.faults, None);
        }
        let (shown, rest) = self.faults.split_at(MOST_SHOWN);
        let objects: BTreeSet<_> = rest.iter().flat_map(|it| &it.finding.object).collect();
        let is_of_one_kind = objects
            .iter()
            .all(|it| Some(&it.kind) == objects.first().map(|it| &it.kind));
        let name = |(index, it): (usize, &&Object)| match index > 0 && is_of_one_kind {
            true => it.id(),
            false => it.to_string(),
        };
        let names = some_of(objects.iter().enumerate().map(name), MOST_NAMED);
        (shown, Some(format!("Likewise {names}.")))
    }

    /// Those of the faults that are shown, each once.
    pub fn commands(&self) -> Vec<&'a str> {
        let (shown, _) = self.shown();
        let all = shown.iter().flat_map(|it| &it.finding.remedy.commands);
        distinct(all.map(String::as_str)).collect()
    }
}

pub struct Cause<'a> {
    /// Its severity, code and outlook stand for them all.
    pub first: &'a Finding,
    pub cures: Vec<Cure<'a>>,
}

/// All but the routine, and what the route tells.
pub fn causes<'a>(findings: &'a [Finding]) -> Vec<Cause<'a>> {
    let cure = |(advice, faults)| Cure { advice, faults };
    let cause = |(_, faults): (_, Vec<Fault<'a>>)| Cause {
        first: faults[0].finding,
        cures: grouped(faults, |it| it.finding.remedy.advice.as_str())
            .map(cure)
            .collect(),
    };
    let faults = faults(findings.iter().filter(|it| it.is_listed()));
    grouped(faults, |it| rank(it.finding)).map(cause).collect()
}

/// By key, in the order in which each key first comes.
pub fn grouped<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (K, Vec<T>)> {
    let mut groups = Vec::<(K, Vec<T>)>::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|it| it.0 == key) {
            Some((_, alike)) => alike.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups.into_iter()
}

/// Each once, in their order.
pub fn distinct<T: Ord + Clone>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut seen = BTreeSet::new();
    items.filter(move |it| seen.insert(it.clone()))
}

/// Such as "14 pdb_unsatisfiable, 1 flag_removed".
pub fn blocking(findings: &[Finding]) -> String {
    by_code(findings.iter().filter(|it| it.blocks()))
}

pub fn by_code<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for fault in faults(findings) {
        *counts.entry(fault.finding.code).or_default() += 1;
    }
    some_of(
        counts.iter().map(|(code, count)| format!("{count} {code}")),
        usize::MAX,
    )
}

/// The one line for all that a healthy install gives.
pub fn routine(findings: &[Finding]) -> Option<String> {
    Some(by_code(findings.iter().filter(|it| it.routine))).filter(|it| !it.is_empty())
}

/// Such as "2 blockers, 1 risk, 1 warning". What is routine is not counted.
pub fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let is_counted = |it: &&Finding| it.blocks() || it.risk || !(it.routine || it.lists_gaps());
    let all = faults(findings.into_iter().filter(is_counted));
    let by_label = grouped(all, |it| it.finding.label());
    some_of(
        by_label.map(|(label, alike)| counted(alike.len(), label)),
        usize::MAX,
    )
}
