//! What the controller refuses in a Plan, before or without a status that says so.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::plan::Plan;
use crate::{
    findings::{Code, Finding},
    model::{Outlook::Permanent, selector},
    text::excerpt,
};

/// The machine's list of time zones. It has the old names too, which the files beside it may lack.
pub const TIME_ZONES: &str = "/usr/share/zoneinfo/tzdata.zi";
const DAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];

/// `subject` tells it from the Plan's other faults.
pub fn cannot_start(plan: &Plan, subject: &str, cause: &str, remedy: &str) -> Finding {
    let message = format!("{} cannot start: {cause}.", plan.object());
    Finding::blocker(Code::PlanStalled, Permanent, message)
        .seen("The controller makes no Job for such a Plan.")
        .remedy(remedy)
        .culprit(plan.object(), "edit")
        .concerning(subject)
}

pub fn faults(plan: &Plan) -> Vec<Finding> {
    let (spec, mut faults) = (&plan.spec, vec![]);
    let mut fault = |field: &str, cause: &str, remedy: &str| {
        let cause = format!("its spec.{field} {cause}");
        faults.push(cannot_start(plan, field, &cause, remedy));
    };
    let channel = spec.channel.to_ascii_lowercase();
    let is_url = channel.starts_with("https://") || channel.starts_with("http://");
    if spec.version.is_empty() && !is_url {
        let remedy = "Give it a version, or a channel's whole URL.";
        match channel.is_empty() {
            true => fault("version", "and its spec.channel are both missing", remedy),
            false => fault("channel", "is no URL", remedy),
        }
    }
    if spec.upgrade["image"].as_str().is_none_or(str::is_empty) {
        fault(
            "upgrade.image",
            "is missing",
            "Name the image that upgrades a node.",
        );
    }
    let drain = spec.drain.as_ref();
    if drain.is_some_and(|it| it.delete_local_data.and(it.delete_emptydir_data).is_some()) {
        let cause = "has both deleteLocalData and deleteEmptydirData";
        fault(
            "drain",
            cause,
            "Remove deleteLocalData, which is the other's old name.",
        );
    }
    for (field, selector) in [
        ("nodeSelector", spec.node_selector.as_ref()),
        (
            "drain.podSelector",
            drain.and_then(|it| it.pod_selector.as_ref()),
        ),
    ] {
        if let Some(key) = selector.and_then(invalid_term) {
            let remedy = "Use a label's key and values. In and NotIn need values, and Exists \
                          and DoesNotExist take none.";
            fault(
                field,
                &format!("has an invalid term for \"{}\"", excerpt(key)),
                remedy,
            );
        }
    }
    if spec
        .post_complete_delay
        .as_deref()
        .is_some_and(|it| go_duration(it).is_none_or(|it| it.is_negative()))
    {
        let remedy = "Write it with a unit of s, m or h, such as \"90s\".";
        fault("postCompleteDelay", "is negative, or no duration", remedy);
    }
    if let Some(window) = &spec.window {
        if let Some(day) = window.days.iter().find(|day| !is_day(day)) {
            let cause = format!("has \"{}\", which is no day", excerpt(day));
            fault("window.days", &cause, "Write days such as monday or mon.");
        }
        for (field, time) in [
            ("window.startTime", &window.start_time),
            ("window.endTime", &window.end_time),
        ] {
            if !is_time(time) {
                let remedy = "Write a time from \"00:00\" to \"23:59\".";
                fault(field, "is missing, or no time of day", remedy);
            }
        }
    }
    faults
}

/// What the controller lets through, and then never gets past. For a Plan with nodes left.
pub fn dead_ends(plan: &Plan) -> impl Iterator<Item = Finding> {
    let window = plan.spec.window.as_ref();
    let shut = window.filter(|it| it.days.is_empty()).map(|_| {
        let cause = "its spec.window has no days, so it never opens";
        let remedy = "List the days in spec.window.days.";
        cannot_start(plan, "window.days", cause, remedy)
    });
    let expanded = |value: &str| {
        let version = Some(plan.version()).filter(|it| !it.is_empty());
        (value.replace("$(LATEST_HASH)", plan.hash()))
            .replace("$(LATEST_VERSION)", version.as_deref().unwrap_or("v"))
    };
    let mut labels = plan.spec.post_complete_labels.iter();
    let invalid = labels.find(|(key, value)| !is_key(key) || !is_value(&expanded(value)));
    let unmarked = invalid.map(|(key, _)| {
        let message = format!(
            "{} would stop after its first node: \"{}\" in its spec.postCompleteLabels makes no valid label.",
            plan.object(),
            excerpt(key)
        );
        Finding::blocker(Code::PlanStalled, Permanent, message)
            .seen("The controller sets those labels in the write that marks and uncordons a node.")
            .remedy("Keep its value to 63 letters, digits, dashes, dots and underscores.")
            .culprit(plan.object(), "edit")
            .concerning("postCompleteLabels")
    });
    shut.into_iter().chain(unmarked)
}

pub fn secret_missing(plan: &Plan, name: &str) -> Finding {
    let cause = format!("there is no Secret {} beside it", excerpt(name));
    let remedy = "Create the Secret, or correct the Plan's spec.secrets.";
    cannot_start(plan, &format!("Secret {name}"), &cause, remedy)
}

/// The zone that the controller will look up, if it has to.
pub fn time_zone(plan: &Plan) -> Option<&str> {
    let zone = plan.spec.window.as_ref()?.time_zone.as_str();
    (!["", "UTC", "Local"].contains(&zone)).then_some(zone)
}

/// `list` is the text of [`TIME_ZONES`].
pub fn unknown_time_zone(plan: &Plan, list: &str) -> Option<Finding> {
    let zone = time_zone(plan)?;
    let names_it = |line: &str| match Vec::from_iter(line.split(' '))[..] {
        ["Z", name, ..] | ["L", _, name] => name == zone,
        _ => false,
    };
    let cause = format!(
        "its spec.window.timeZone, \"{}\", is no time zone",
        excerpt(zone)
    );
    let remedy = "Name a zone such as Europe/Berlin, or UTC.";
    (!list.lines().any(names_it)).then(|| cannot_start(plan, "window.timeZone", &cause, remedy))
}

pub fn go_duration(text: &str) -> Option<kube::core::Duration> {
    text.parse().ok().filter(|_| !text.is_empty())
}

/// The key of the first term that Kubernetes makes no selector of.
fn invalid_term(selector: &LabelSelector) -> Option<&str> {
    let invalid = selector::terms(selector).find(|(key, operator, values)| {
        let operators = match values {
            [] => ["Exists", "DoesNotExist"],
            _ => ["In", "NotIn"],
        };
        !(is_key(key) && operators.contains(operator) && values.iter().all(|it| is_value(it)))
    });
    invalid.map(|(key, ..)| key)
}

fn is_value(text: &str) -> bool {
    const MARKS: [char; 3] = ['-', '_', '.'];
    text.len() <= 63
        && text.trim_matches(MARKS) == text
        && (text.chars()).all(|it| it.is_ascii_alphanumeric() || MARKS.contains(&it))
}

fn is_key(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_value(name);
    let is_domain = |domain: &str| {
        domain.split('.').all(is_name)
            && !domain.contains(|it: char| it == '_' || it.is_ascii_uppercase())
    };
    match text.split_once('/') {
        Some((domain, name)) => is_domain(domain) && is_name(name),
        None => is_name(text),
    }
}

fn is_day(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.parse::<usize>()
        .is_ok_and(|number| number < DAYS.len())
        || (DAYS.iter()).any(|day| [&day[..2], &day[..3], day].contains(&text.as_str()))
}

/// The forms are 19, 19:30, 19:30:00, 7pm and 07:30pm.
fn is_time(text: &str) -> bool {
    let is_number = |text: &str, least_digits, most: u8| {
        (least_digits..=2).contains(&text.len())
            && text.bytes().all(|it| it.is_ascii_digit())
            && text.parse().is_ok_and(|it: u8| it <= most)
    };
    let of_twelve = text.strip_suffix("am").or(text.strip_suffix("pm"));
    let parts = Vec::from_iter(of_twelve.unwrap_or(text).split(':'));
    match (of_twelve, &parts[..]) {
        (Some(_), [hour]) => is_number(hour, 1, 12),
        (Some(_), [hour, minute]) => is_number(hour, 2, 12) && is_number(minute, 2, 59),
        (None, [hour, rest @ ..]) if rest.len() <= 2 => {
            is_number(hour, 1, 23) && rest.iter().all(|it| is_number(it, 2, 59))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::*, knowledge::plans::fixtures::*};

    fn plan_with(spec: &str) -> Plan {
        typed(servers_plan().with_at("/spec", spec))
    }

    #[test]
    fn a_plan_is_refused_as_the_controller_refuses_it() {
        let window = |changes: &str| {
            let window = json!({"days": ["mon"], "startTime": "19:00", "endTime": "5am"});
            json!({"window": window.with(changes)}).to_string()
        };
        let selecting = |term: &str| format!("nodeSelector: {{matchExpressions: [{term}]}}");
        let pair = |harmless: &str, wrong: &str| [harmless.to_owned(), wrong.to_owned()];
        let times = |pair: [&str; 2]| pair.map(|it| window(&format!("endTime: '{it}'")));
        for ([harmless, wrong], field) in [
            (
                pair(
                    "{version: null, channel: 'https://a/stable'}",
                    "version: null",
                ),
                "version",
            ),
            (
                pair("channel: stable", "{version: null, channel: stable}"),
                "channel",
            ),
            (pair("prepare: null", "upgrade: null"), "upgrade.image"),
            (
                pair(
                    "drain: {deleteLocalData: true}",
                    "drain: {deleteLocalData: false, deleteEmptydirData: true}",
                ),
                "deleteLocalData",
            ),
            (
                pair(
                    "drain: {podSelector: {}}",
                    "drain: {podSelector: {matchLabels: {app: a b}}}",
                ),
                "drain.podSelector",
            ),
            (
                [
                    "{key: a, operator: Exists}",
                    "{key: a, operator: Exists, values: [b]}",
                ]
                .map(selecting),
                "nodeSelector",
            ),
            (
                [
                    "{key: a, operator: NotIn, values: ['']}",
                    "{key: a, operator: NotIn}",
                ]
                .map(selecting),
                "nodeSelector",
            ),
            (
                [
                    "{key: a, operator: In, values: [b]}",
                    "{key: a, operator: in, values: [b]}",
                ]
                .map(selecting),
                "nodeSelector",
            ),
            (
                [
                    "{key: a.io/B_c, operator: Exists}",
                    "{key: a.io/b/c, operator: Exists}",
                ]
                .map(selecting),
                "nodeSelector",
            ),
            (
                pair("postCompleteDelay: 1m30s", "postCompleteDelay: -1s"),
                "postCompleteDelay",
            ),
            (
                pair("postCompleteDelay: '0'", "postCompleteDelay: 1d"),
                "postCompleteDelay",
            ),
            (
                ["days: ['6', tu, Friday]", "days: [tues]"].map(window),
                "window.days",
            ),
            (["days: [su]", "days: null"].map(window), "never opens"),
            (
                ["startTime: '0'", "startTime: null"].map(window),
                "window.startTime",
            ),
            (times(["23:59:59", "24:00"]), "window.endTime"),
            (times(["09:30pm", "9:30pm"]), "window.endTime"),
            (times(["9pm", "9PM"]), "window.endTime"),
            (times(["9:05", "9:5"]), "window.endTime"),
            (
                ["timeZone: US/Eastern", "timeZone: UTC+2"].map(window),
                "window.timeZone",
            ),
            (
                ["timeZone: America/New_York", "timeZone: america/new_york"].map(window),
                "window.timeZone",
            ),
            (
                pair(
                    "postCompleteLabels: {at: $(LATEST_HASH)}",
                    "postCompleteLabels: {at: $(LATEST_VERSION)-$(LATEST_HASH)}",
                ),
                "postCompleteLabels",
            ),
        ] {
            let messages = |spec: &str| {
                let plan = plan_with(spec);
                let zones = "Z America/New_York -4:56:2 - LMT\nL America/New_York US/Eastern\n";
                let all = faults(&plan).into_iter().chain(dead_ends(&plan));
                Vec::from_iter(
                    all.chain(unknown_time_zone(&plan, zones))
                        .map(|it| it.message),
                )
            };
            assert_eq!(messages(&harmless), [""; 0], "{harmless}");
            let found = messages(&wrong);
            assert!(
                found.len() == 1 && found[0].contains(field),
                "{wrong}: {found:?}"
            );
        }
    }
}
