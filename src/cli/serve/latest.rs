//! What is known, and whether it is still fresh.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    render::{Document, following, html, metrics::Metrics},
    report::{Report, picture::Picture},
    text::{printable_line, span},
};

/// The follower looks every second, unless it is waiting for a server.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const READ_ONLY: &str = "This survey only reads. Before an upgrade, run admission_ready check, which also tries the upgrade's writes as dry runs.";

pub struct Latest {
    interval: Duration,
    /// The longest that a survey takes.
    timeout: Duration,
    upgrade: Picture,
    seen_at: Instant,
    /// The last that reached the cluster, and when it ended.
    survey: Option<(Report, Instant, Timestamp)>,
    /// Why a later one did not.
    failure: Option<String>,
}

impl Latest {
    pub fn new(interval: Duration, timeout: Duration) -> Self {
        Self {
            interval,
            timeout,
            upgrade: Picture::default(),
            seen_at: Instant::now(),
            survey: None,
            failure: None,
        }
    }

    pub fn upgrade(&self) -> &Picture {
        &self.upgrade
    }

    pub fn see(&mut self, picture: Picture) {
        (self.upgrade, self.seen_at) = (picture, Instant::now());
    }

    pub fn record(&mut self, survey: Result<Report, String>) {
        self.failure = survey.as_ref().err().map(|it| printable_line(it));
        if let Ok(report) = survey {
            self.survey = Some((report, Instant::now(), Timestamp::now()));
        }
    }

    fn is_watching(&self) -> bool {
        self.upgrade.watching && self.seen_at.elapsed() < LONGEST_SILENCE
    }

    fn fresh_survey(&self) -> Option<&Report> {
        let (report, ended, _) = self.survey.as_ref()?;
        (self.failure.is_none() && ended.elapsed() <= self.interval + self.timeout)
            .then_some(report)
    }

    pub fn metrics(&self) -> String {
        let metrics = Metrics {
            survey: self.fresh_survey(),
            upgrade: self.is_watching().then_some(&self.upgrade),
            last_success: self.survey.as_ref().map(|it| it.2),
            interval: self.interval,
        };
        metrics.render()
    }

    /// Before any survey has reached the cluster there are only some sentences.
    pub fn page(&self) -> Result<String, String> {
        let mut notices = vec![];
        let failure = self
            .failure
            .as_ref()
            .map(|it| format!("The latest survey failed. {it}"));
        match &self.survey {
            None => notices.push("There is no survey yet.".into()),
            Some((_, ended, _)) if self.fresh_survey().is_none() => {
                let age = span(Duration::from_secs(ended.elapsed().as_secs()));
                notices.push(format!("This survey is stale: it is {age} old."));
            }
            Some(_) => {}
        }
        notices.extend(failure);
        let upgrade = Picture {
            watching: self.is_watching(),
            ..self.upgrade.clone()
        };
        notices.extend((!upgrade.nodes.is_empty()).then(|| following::headline(&upgrade)));
        notices.extend(upgrade.findings.iter().map(following::in_a_line));
        let Some((report, ..)) = &self.survey else {
            return Err(notices.join("\n") + "\n");
        };
        notices.push(READ_ONLY.into());
        Ok(html::page(&Document::of(report), &notices))
    }
}
