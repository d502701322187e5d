//! What an add-on's table says of one step of Kubernetes, and what to do when.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::recognise::Installation;
use crate::{
    findings::{Addon, Code, Finding, Outcome, Standing},
    knowledge::Upgrade,
    model::{
        Outlook::Permanent,
        span::{self, LAST, Numbers},
        version::Version,
    },
    settings::{AddonTable, Break, Support},
};

const REPLACE: &str = "Replace it, since its makers have retired it";

pub struct Step {
    from: Option<Numbers>,
    /// Without a target, the version that runs.
    to: Option<Numbers>,
    today: Date,
}

impl Step {
    pub fn of(upgrade: &Upgrade, now: Timestamp) -> Self {
        let numbers = |it: Version| [1, it.minor, it.patch.unwrap_or(LAST)];
        Self {
            from: upgrade.oldest().map(numbers),
            to: upgrade.to.or(upgrade.newest()).map(numbers),
            today: now.to_zoned(TimeZone::UTC).date(),
        }
    }

    /// Those of its version on the target, whatever their further conditions.
    pub fn breaks<'a>(&self, installation: &Installation<'a>) -> impl Iterator<Item = &'a Break> {
        let version = installation.version.as_ref().map(|it| it.numbers);
        let both = version.zip(self.to);
        installation.table.breaks.iter().filter(move |it| {
            both.is_some_and(|(own, to)| it.version.contains(own) && it.kubernetes.contains(to))
        })
    }

    /// `breaks` are those that hold. `upgrader` replaces the add-on in this upgrade.
    pub fn judge(
        &self,
        installation: &Installation,
        upgrader: Option<&str>,
        breaks: &[&Break],
    ) -> Outcome {
        let table = installation.table;
        let (status, reason, advice) = match upgrader {
            Some(name) => (Standing::Unknown, format!("{name} upgrades it"), None),
            None => self.standing(installation),
        };
        let days = (self.today - table.date.0).get_days();
        let mut addon = Addon {
            name: table.name.clone(),
            version: installation.version.as_ref().map(|it| it.shown()),
            object: installation.object.clone(),
            status,
            reason: reason
                + if table.retired {
                    ", and it is retired"
                } else {
                    ""
                },
            table_source: table.source.clone(),
            table_date: table.date.0,
            table_age_days: days.try_into().unwrap_or(0),
        };
        let subject = format!("{}, in {},", addon.title(), addon.object);
        let target = self.to.map(minor).unwrap_or_default();
        // On a route, its retirement and the step that leaves it behind are two matters.
        let is_unsupported = advice.is_some();
        let state = match advice {
            Some(_) => format!("is not supported on Kubernetes {target}"),
            None => "gets no more releases".into(),
        };
        let retired = (table.retired && upgrader.is_none()).then(|| format!("{REPLACE}."));
        let unsupported = advice.or(retired).map(|advice| {
            let message = format!("{subject} {state}.");
            let (date, source) = (addon.table_date, &addon.table_source);
            Finding::note(Code::AddonUnsupported, Permanent, message)
                .seen(format!("As of {date}, {}. See {source}", addon.reason))
                .remedy(advice)
                .concerning(format!("{} {is_unsupported}", addon.title()))
        });
        let broken = breaks.iter().map(|it| {
            let fault = it.fault.trim().trim_end_matches('.');
            let message = format!("{subject} breaks on Kubernetes {target}: {fault}.");
            self.broken(it, message).concerning(fault)
        });
        let findings = broken.chain(unsupported);
        let mut outcome = Outcome::from_iter(findings.map(|it| it.about(addon.object.clone())));
        if !breaks.is_empty() {
            addon.status = Standing::Unsupported;
            addon.reason = format!("it breaks on Kubernetes {target}");
        }
        outcome.addons.push(addon);
        outcome
    }

    /// With the reason, and the advice if it is unsupported.
    fn standing(&self, installation: &Installation) -> (Standing, String, Option<String>) {
        let unknown = |reason: &str| (Standing::Unknown, reason.to_owned(), None);
        let table = installation.table;
        let Some(version) = &installation.version else {
            return unknown("neither its image nor its labels tell its version");
        };
        let row = (table.versions.iter()).find(|it| it.version.contains(version.numbers));
        let Some(row) = row.filter(|_| version.stage.is_none()) else {
            return unknown("the table does not have this version");
        };
        let Some(to) = self.to else {
            return unknown("the version of Kubernetes is not known");
        };
        let given = format!("its makers list Kubernetes {}", row.kubernetes);
        if row.kubernetes.contains(to) {
            return (Standing::Supported, given, None);
        }
        // Makers add a new minor to the rows that reach furthest, and not to those left behind.
        let reaches_furthest =
            (table.versions.iter()).all(|it| it.kubernetes.to <= row.kubernetes.to);
        if to > row.kubernetes.to && reaches_furthest && !table.retired {
            let end = span::shown(row.kubernetes.to);
            return unknown(&format!("the table ends at Kubernetes {end}"));
        }
        let advice = self.advice(table, row, version.numbers, to);
        (Standing::Unsupported, given, Some(advice))
    }

    fn advice(&self, table: &AddonTable, row: &Support, own: Numbers, to: Numbers) -> String {
        let mut newer = Vec::from_iter(table.versions.iter().filter(|it| it.version.to > own));
        let surely_breaks = |row: &Support, it: &Break| {
            let is_sure = it.flag.is_none() && it.served.is_empty() && it.unserved.is_empty();
            is_sure && it.version.contains(row.version.to) && it.kubernetes.contains(to)
        };
        newer.retain(|row| !table.breaks.iter().any(|it| surely_breaks(row, it)));
        newer.sort_by_key(|it| it.version.to);
        let suiting = || newer.iter().filter(|it| it.kubernetes.contains(to));
        let from = self.from.unwrap_or(to);
        let first = suiting().find(|it| it.kubernetes.contains(from));
        let (target, least) = (minor(to), minor(row.kubernetes.from));
        if table.retired {
            let meanwhile =
                first.map(|it| format!("; until then, upgrade it first to {}", goal(it)));
            let meanwhile = meanwhile.unwrap_or_default();
            return format!("{REPLACE}{meanwhile}.");
        }
        if to < row.kubernetes.from {
            return format!(
                "It is too new for {target}, so upgrade it no further until the cluster is at {least}."
            );
        }
        match (first, suiting().next()) {
            (Some(it), _) if minor(from) == target => {
                format!(
                    "Upgrade it first, to {}, which supports {target}.",
                    goal(it)
                )
            }
            (Some(it), _) => format!(
                "Upgrade it first, to {}, which supports both {} and {target}.",
                goal(it),
                minor(from)
            ),
            (None, Some(it)) => format!(
                "Upgrade it only afterwards, to {}, which is too new for any Kubernetes before {}.",
                goal(it),
                minor(it.kubernetes.from)
            ),
            (None, None) => {
                let now = newer.iter().rfind(|it| it.kubernetes.contains(from));
                let now = now.map(|it| format!("; until there is one, upgrade it to {}", goal(it)));
                let now = now.unwrap_or_default();
                format!(
                    "Ask its makers for a version that supports {target}, since the table has none{now}."
                )
            }
        }
    }

    /// What is broken today is no reason to stay there, so it does not block.
    fn broken(&self, fault: &Break, message: String) -> Finding {
        let is_new = self.from.is_some_and(|it| !fault.kubernetes.contains(it));
        let finding = match fault.blocks && is_new {
            true => Finding::blocker(Code::AddonBreaks, Permanent, message),
            false => Finding::risk(Code::AddonBreaks, Permanent, message),
        };
        let already = match self.from.filter(|_| !is_new) {
            Some(from) => format!("That holds on {} already. ", minor(from)),
            None => String::new(),
        };
        finding
            .seen(format!("{already}See {}", fault.source))
            .remedy(Vec::from_iter(fault.remedy.split_whitespace()).join(" "))
    }
}

fn minor([major, minor, _]: Numbers) -> String {
    span::shown([major, minor, LAST])
}

/// The newest version of a row.
fn goal(row: &Support) -> String {
    match row.version.to {
        _ if row.version.is_open() => row.version.to_string(),
        to @ [.., LAST] => format!("the newest patch of {}", span::shown(to)),
        to => span::shown(to),
    }
}
