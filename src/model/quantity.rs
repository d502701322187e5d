//! Amounts of resources, such as `500m` and `2Gi`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Keeps the sum over a node's Pods far from overflow.
const MOST: f64 = 1e15;

/// By resource, in the scheduler's units: thousandths of a core, and whole ones of all else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts(pub BTreeMap<String, i64>);

impl<'de> Deserialize<'de> for Amounts {
    fn deserialize<D: Deserializer<'de>>(amounts: D) -> Result<Self, D::Error> {
        let in_units = |(name, amount): (String, Value)| {
            let amount = amount.as_str().map_or(amount.as_f64(), parse)?;
            let thousandths = (amount * 1000.0).round();
            let units = if name == "cpu" {
                thousandths
            } else {
                (thousandths / 1000.0).ceil()
            };
            Some((name, units.clamp(0.0, MOST) as i64))
        };
        let all = BTreeMap::<String, Value>::deserialize(amounts)?;
        Ok(Self(all.into_iter().filter_map(in_units).collect()))
    }
}

fn parse(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |letter| Some("KMGTPE".find(letter)? as i32 + 1);
    let factor = match &text[number.len()..] {
        "" => 1.0,
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "k" => 1e3,
        suffix => match suffix.strip_suffix('i') {
            Some(letter) => 1024_f64.powi(power(letter)?),
            None => 1000_f64.powi(power(suffix)?),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn every_notation_gives_the_schedulers_units() {
        for (name, text, units) in [
            ("cpu", "100m", 100),
            ("cpu", "0.1", 100),
            ("cpu", "2", 2000),
            ("memory", "1.5Gi", 3 << 29),
            ("memory", "128Ki", 128 << 10),
            ("memory", "1G", 1_000_000_000),
            ("memory", "12e3", 12_000),
            ("memory", "1500m", 2),
            ("memory", "8Ei", MOST as i64),
            ("pods", "1k", 1000),
        ] {
            assert_eq!(
                typed::<Amounts>(json!({name: text})).0[name],
                units,
                "{text}"
            );
        }
    }
}
