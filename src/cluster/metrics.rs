//! A server's `/metrics`, in Prometheus's text format.

use std::{collections::BTreeMap, rc::Rc};

use bytes::Bytes;

use super::body::unexpected;
use crate::model::Answer;

#[derive(Clone)]
pub struct Metrics(Rc<str>);

pub struct Sample<'a> {
    pub labels: BTreeMap<&'a str, &'a str>,
    pub value: f64,
}

impl Metrics {
    pub(super) fn new(body: Bytes) -> Answer<Self> {
        match str::from_utf8(&body) {
            Ok(text) if text.starts_with("# HELP ") => Ok(Self(text.into())),
            _ => Err(unexpected(&body)),
        }
    }

    /// For a metric whose labels hold no comma or quote.
    pub fn samples<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Sample<'a>> {
        self.0.lines().filter_map(move |line| {
            let (labels, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
            let labels = if labels.is_empty() {
                labels
            } else {
                labels.strip_prefix('{')?.strip_suffix('}')?
            };
            let pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
            Some(Sample {
                labels: pairs
                    .map(|(key, value)| (key, value.trim_matches('"')))
                    .collect(),
                value: value.parse().ok()?,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_those_of_the_whole_name() {
        let text = "# HELP a b\nsize{id=\"x\",empty=\"\"} 2e+09\nsize_total 1\nsize 3\n";
        let metrics = Metrics::new(text.into()).unwrap();
        let samples: Vec<_> = metrics
            .samples("size")
            .map(|it| (it.labels, it.value))
            .collect();
        assert_eq!(
            samples,
            [([("empty", ""), ("id", "x")].into(), 2e9), ([].into(), 3.0)]
        );
        assert!(Metrics::new("<html>".into()).is_err());
    }
}
