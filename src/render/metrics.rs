//! What Prometheus scrapes. Every label is one of our own names, so the cluster cannot add a series.

use std::{fmt::Display, time::Duration};

use jiff::Timestamp;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::VariantArray;

use crate::report::{
    Report, Verdict,
    picture::{Phase, Picture, State},
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// What is not fresh is None, and then has no series.
pub struct Metrics<'a> {
    pub survey: Option<&'a Report>,
    pub upgrade: Option<&'a Picture>,
    pub last_success: Option<Timestamp>,
    pub interval: Duration,
}

impl Metrics<'_> {
    pub fn render(&self) -> String {
        let mut registry = Registry::with_prefix(env!("CARGO_PKG_NAME"));
        let mut add = |name: &str, help: &str, series: Vec<(Labels, i64)>| {
            let family = Family::<Labels, Gauge>::default();
            for (labels, value) in series {
                family.get_or_create(&labels).inc_by(value);
            }
            registry.register(name, help, family);
        };
        if let Some(report) = self.survey {
            let help = "The verdict of the latest survey: 1 for it, and 0 for the others";
            add(
                "verdict",
                help,
                one_of("verdict", Verdict::VARIANTS, &report.verdict),
            );
            let findings = report.findings.iter().map(|it| {
                (
                    vec![
                        ("code", it.code.to_string()),
                        ("severity", it.severity.to_string()),
                    ],
                    1,
                )
            });
            add(
                "findings",
                "The findings of the latest survey",
                findings.collect(),
            );
        }
        if let Some(picture) = self.upgrade {
            let help = "The state of the upgrade: 1 for it, and 0 for the others";
            add(
                "upgrade_state",
                help,
                one_of("state", State::VARIANTS, &picture.state),
            );
            let nodes = Phase::VARIANTS.iter();
            let nodes =
                nodes.map(|it| (vec![("phase", it.to_string())], picture.count(*it) as i64));
            add(
                "upgrade_nodes",
                "The nodes in each phase of the upgrade",
                nodes.collect(),
            );
            let causes = picture.findings.iter().filter(|it| it.blocks());
            let causes = causes.map(|it| (vec![("code", it.code.to_string())], 1));
            add("upgrade_stalls", "The causes of a stall", causes.collect());
        }
        for (name, help, value) in [
            (
                "upgrade_watching",
                "Whether the cluster is being watched, without which the upgrade has no other series",
                self.upgrade.is_some().into(),
            ),
            (
                "last_success_timestamp_seconds",
                "When the last survey that reached the cluster ended, or 0",
                self.last_success.map_or(0, Timestamp::as_second),
            ),
            (
                "survey_interval_seconds",
                "The time between two surveys",
                self.interval.as_secs() as i64,
            ),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(value);
            registry.register(name, help, gauge);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        text
    }
}

fn one_of<T: Display + PartialEq>(label: &'static str, all: &[T], own: &T) -> Vec<(Labels, i64)> {
    let series = |it: &T| (vec![(label, it.to_string())], (it == own).into());
    all.iter().map(series).collect()
}
