//! Ansible's `serial`: how many hosts go in each batch.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// Zero or less is all that are left.
    Count(i64),
    Percent(i64),
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(Self::Percent),
            None => text.parse().map(Self::Count),
        }
        .map_err(|_| {
            "expected a count such as 2, a percentage such as 20%, or a list of them".into()
        })
    }
}

/// The last size repeats. With none, hosts go one by one.
pub fn batches<'a, T>(sizes: &[Size], hosts: &'a [T]) -> Vec<&'a [T]> {
    let (mut batches, mut rest) = (vec![], hosts);
    while !rest.is_empty() {
        let size = match sizes.get(batches.len()).or(sizes.last()) {
            None => 1,
            Some(Size::Count(count)) => *count,
            // In floating point, as Ansible does: 29% of 100 is 28.
            Some(Size::Percent(percent)) => {
                match (*percent as f64 / 100.0 * hosts.len() as f64) as i64 {
                    0 => 1,
                    count => count,
                }
            }
        };
        let size = usize::try_from(size)
            .ok()
            .filter(|size| (1..rest.len()).contains(size));
        let batch;
        (batch, rest) = rest.split_at(size.unwrap_or(rest.len()));
        batches.push(batch);
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_ansibles() {
        for (serial, hosts, expected) in [
            ("", 3, &[1, 1, 1][..]),
            ("2", 5, &[2, 2, 1]),
            ("9", 3, &[3]),
            ("0", 3, &[3]),
            ("1 -1", 4, &[1, 3]),
            ("20%", 4, &[1, 1, 1, 1]),
            ("30%", 9, &[2, 2, 2, 2, 1]),
            ("29% 100%", 100, &[28, 72]),
            ("1 50%", 8, &[1, 4, 3]),
            ("2", 0, &[]),
        ] {
            let sizes: Vec<Size> = serial
                .split_whitespace()
                .map(|it| it.parse().unwrap())
                .collect();
            let hosts = vec![(); hosts];
            let found: Vec<_> = batches(&sizes, &hosts).iter().map(|it| it.len()).collect();
            assert_eq!(found, expected, "{serial}");
        }
        assert!(
            ["two", "1.5", "%", "20%%"]
                .iter()
                .all(|it| it.parse::<Size>().is_err())
        );
    }
}
