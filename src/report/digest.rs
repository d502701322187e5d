//! Findings as people read them: each said once, grouped by cause, and ranked by harm.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    findings::{Code, Finding, Harm},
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
    pub evidence: &'a str,
    pub servers: BTreeSet<&'a str>,
}

/// In the order of their rank.
pub fn faults<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Fault<'a>> {
    let mut alike = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in findings {
        let words = (!finding.lists_gaps()).then_some(&finding.message);
        let key = (
            rank(finding),
            &finding.object,
            words,
            &finding.remedy.advice,
        );
        // One server's findings are all different, if only in their evidence.
        let mut places = (0..).map(|place| (key, place));
        let is_free = |place: &_| {
            let mut others = alike.get(place).into_iter().flatten();
            !others.any(|it: &&Finding| (it.check, &it.server) == (finding.check, &finding.server))
        };
        let place = places.find(is_free).unwrap_or((key, 0));
        alike.entry(place).or_default().push(finding);
    }
    let fault = |all: Vec<&'a Finding>| {
        let finding = all[0];
        let checks = some_of(all.iter().map(|it| it.check), usize::MAX);
        let (message, evidence) = match finding.lists_gaps() {
            true => (format!("Not everything was judged by {checks}."), ""),
            false => (finding.message.clone(), finding.evidence.as_str()),
        };
        let servers = all.iter().filter_map(|it| it.server.as_deref()).collect();
        Fault {
            finding,
            message,
            evidence,
            servers,
        }
    };
    alike.into_values().map(fault).collect()
}

impl Fault<'_> {
    /// As a waiver names it, unless the message shows that.
    pub fn unnamed_object(&self) -> Option<String> {
        let object = self.finding.object.as_ref()?;
        (!self.message.contains(&object.to_string())).then(|| object.path())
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
    findings.for_each(|it| *counts.entry(it.code).or_default() += 1);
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
