//! Where the bars of a rollout go. Places are percentages, so that text keeps its size at any width.

use crate::{
    findings::{Cost, cost::time},
    text::{counted, some_of},
};

/// So many nodes get a row each. More share about as many rows.
const MOST_ROWS: usize = 16;
/// So many of those that hang keep a row of their own.
const MOST_SINGLED_OUT: usize = 3;
const LONGEST_NAME: usize = 24;
const ROW_HEIGHT: usize = 28;
const HEAD_HEIGHT: usize = 20;
const BATCH: &str = "batch";
const MOST_TICKS: u64 = 5;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Fate {
    WillHang,
    MayHang,
    /// An earlier batch never ends.
    NotReached,
    Drained,
}

pub struct Picture {
    /// What stands over the labels.
    pub head: String,
    pub rows: Vec<Row>,
    /// Each with its place.
    pub ticks: Vec<(String, String)>,
    /// Of the head and the rows.
    pub height: usize,
    /// In characters, of the longest label.
    pub margin: usize,
    /// All that it shows, for those who do not see it.
    pub description: String,
}

pub struct Row {
    pub y: usize,
    /// Padded, and blank if the row above has the same.
    pub batches: String,
    pub nodes: String,
    pub start: String,
    pub width: String,
    pub fate: Fate,
    pub outcome: String,
}

struct Drain<'a> {
    node: &'a str,
    batch: usize,
    fate: Fate,
    is_reached: bool,
    is_alone: bool,
}

impl Fate {
    pub fn hangs(self) -> bool {
        self <= Self::MayHang
    }
}

impl Picture {
    pub fn of(cost: &Cost) -> Self {
        let mut starts = vec![0];
        for batch in &cost.batches {
            starts.push(
                batch
                    .likely_seconds
                    .saturating_add(starts[starts.len() - 1]),
            );
        }
        let (drains, fold) = (drains(cost), cost.batches.len().div_ceil(MOST_ROWS));
        let end = starts[cost.batches.len()].max(1);
        // A drain that hangs in the last batch is seen to outlast it.
        let hangs = drains.iter().any(|it| it.fate.hangs());
        let whole = end.saturating_add(if hangs { end.div_ceil(10) } else { 0 });
        let share = |seconds: u64| format!("{:.2}%", seconds as f64 * 100.0 / whole as f64);
        let groups = Vec::from_iter(drains.chunk_by(|one, next| {
            let row = |it: &Drain| (it.batch / fold, it.is_reached);
            !one.is_alone && !next.is_alone && row(one) == row(next)
        }));
        let span = |all: &[Drain]| (all[0].batch, all[all.len() - 1].batch + 1);
        let numbers = Vec::from_iter(groups.iter().map(|it| match span(it) {
            (first, end) if end == first + 1 => end.to_string(),
            (first, end) => format!("{}-{end}", first + 1),
        }));
        let pad = numbers
            .iter()
            .map(String::len)
            .fold(BATCH.len(), usize::max)
            + 2;
        let row = |(index, all): (usize, &&[Drain])| {
            let (first, end) = span(all);
            let seconds = starts[end] - starts[first];
            let fate = all.iter().map(|it| it.fate).min().unwrap_or(Fate::Drained);
            let alike = all.iter().filter(|it| it.fate == fate).count();
            let is_new = index == 0 || numbers[index - 1] != numbers[index];
            Row {
                y: HEAD_HEIGHT + index * ROW_HEIGHT,
                batches: format!("{:pad$}", if is_new { &numbers[index] } else { "" }),
                nodes: match all.len() - 1 {
                    0 => shortened(all[0].node),
                    more => format!("{} +{more}", shortened(all[0].node)),
                },
                start: share(starts[first]),
                width: share(seconds),
                fate,
                outcome: match (fate, all.len()) {
                    (Fate::WillHang, 1) => "will hang".into(),
                    (Fate::MayHang, 1) => "may hang".into(),
                    (Fate::WillHang, _) => format!("{alike} will hang"),
                    (Fate::MayHang, _) => format!("{alike} may hang"),
                    (Fate::NotReached, _) => "not reached".into(),
                    (Fate::Drained, _) => time(seconds),
                },
            }
        };
        let rows = Vec::from_iter(groups.iter().enumerate().map(row));
        let step = tick_step(whole);
        let longest = rows.iter().map(|it| it.nodes.chars().count()).max();
        Self {
            ticks: Vec::from_iter((0..=whole / step).map(|it| (share(it * step), time(it * step)))),
            head: format!("{BATCH:pad$}nodes"),
            height: HEAD_HEIGHT + rows.len() * ROW_HEIGHT,
            margin: pad + longest.unwrap_or(0).max(BATCH.len()),
            description: description(cost, drains.len()),
            rows,
        }
    }
}

/// In their order, but in each batch those that hang come first.
fn drains(cost: &Cost) -> Vec<Drain<'_>> {
    let stop = cost.batches.iter().position(|it| !it.will_hang.is_empty());
    let mut all = vec![];
    for (number, batch) in cost.batches.iter().enumerate() {
        let is_reached = stop.is_none_or(|it| number <= it);
        all.extend(batch.nodes.iter().map(|node| Drain {
            node,
            batch: number,
            fate: match () {
                () if batch.will_hang.contains(node) => Fate::WillHang,
                () if batch.may_hang.contains(node) => Fate::MayHang,
                () if is_reached => Fate::Drained,
                () => Fate::NotReached,
            },
            is_reached,
            is_alone: false,
        }));
    }
    all.sort_by_key(|it| (it.batch, it.fate));
    let are_few = all.len() <= MOST_ROWS;
    let mut worst_first = Vec::from_iter(&mut all);
    worst_first.sort_by_key(|it| it.fate);
    for (rank, it) in worst_first.into_iter().enumerate() {
        it.is_alone = are_few || (it.fate.hangs() && rank < MOST_SINGLED_OUT);
    }
    all
}

/// Without its domain, or else its middle: names differ at their start or at their end.
fn shortened(name: &str) -> String {
    if name.chars().count() <= LONGEST_NAME {
        return name.into();
    }
    let host = Vec::from_iter(name.chars().take_while(|it| *it != '.'));
    let (start, end) = match host.len() {
        length @ ..LONGEST_NAME => (length, length),
        length => (LONGEST_NAME / 2, length + 1 - LONGEST_NAME / 2),
    };
    String::from_iter(host[..start].iter().chain(&['…']).chain(&host[end..]))
}

/// A round number of seconds.
fn tick_step(whole: u64) -> u64 {
    const DAY: u64 = 86_400;
    let within_an_hour = [1, 60].map(|unit| [1, 2, 5, 10, 15, 30].map(|it| it * unit));
    let hours = [1, 2, 3, 6, 12].map(|it| it * 3600);
    let mut steps = within_an_hour.into_iter().flatten().chain(hours);
    (steps.find(|step| whole / step < MOST_TICKS)).unwrap_or((whole / DAY / MOST_TICKS + 1) * DAY)
}

fn description(cost: &Cost, nodes: usize) -> String {
    let hangs = cost.batches.iter().zip(1..).filter_map(|(it, number)| {
        let hangs = Some(it.hangs()).filter(|it| !it.is_empty())?;
        Some(format!("{hangs} in batch {number}"))
    });
    let hangs = Some(some_of(hangs, MOST_SINGLED_OUT)).filter(|it| !it.is_empty());
    let hangs = hangs.unwrap_or("none was seen to hang".into());
    format!("Of {}, {hangs}.", counted(nodes, "node"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::cost::Batch;

    /// Each row as its batches, nodes and outcome.
    fn rows(nodes: usize, serial: usize, hanging: &[usize]) -> Vec<String> {
        let names = |all: &[usize]| Vec::from_iter(all.iter().map(|it| format!("n{it}")));
        let batch = |all: &[usize]| Batch {
            nodes: names(all),
            likely_seconds: 60,
            will_hang: names(hanging),
            ..Batch::default()
        };
        let mut batches = Vec::from_iter(Vec::from_iter(1..=nodes).chunks(serial).map(batch));
        for it in &mut batches {
            it.will_hang.retain(|node| it.nodes.contains(node));
        }
        let cost = Cost {
            batches,
            ..Cost::default()
        };
        let line = |it: &Row| format!("{}|{}|{}", it.batches.trim(), it.nodes, it.outcome);
        Picture::of(&cost).rows.iter().map(line).collect()
    }

    #[test]
    fn few_nodes_have_a_row_each() {
        assert_eq!(
            rows(3, 2, &[2]),
            ["1|n2|will hang", "|n1|1m", "2|n3|not reached"]
        );
        assert!(rows(0, 1, &[]).is_empty());
    }

    #[test]
    fn many_nodes_share_rows_and_the_one_that_hangs_keeps_its_own() {
        assert_eq!(
            rows(500, 250, &[300]),
            ["1|n1 +249|1m", "2|n300|will hang", "|n251 +248|1m"]
        );
        assert_eq!(
            rows(500, 1, &[40])[..4],
            [
                "1-32|n1 +31|32m",
                "33-39|n33 +6|7m",
                "40|n40|will hang",
                "41-64|n41 +23|not reached"
            ]
        );
        assert_eq!(
            rows(500, 4, &[3])[..3],
            ["1|n3|will hang", "|n1 +2|1m", "2-8|n5 +27|not reached"]
        );
        let all = rows(500, 1, &Vec::from_iter(1..=500));
        assert_eq!(all.len(), MOST_ROWS + MOST_SINGLED_OUT);
        assert_eq!(all[3], "4-32|n4 +28|29 will hang");
    }

    #[test]
    fn ticks_are_round_and_few() {
        for (whole, step) in [
            (1, 1),
            (47, 10),
            (290, 60),
            (9000, 3600),
            (900_000, 259_200),
        ] {
            assert_eq!(tick_step(whole), step);
        }
    }

    #[test]
    fn a_long_name_keeps_what_tells_it_apart() {
        for (name, expected) in [
            ("w1.example.com", "w1.example.com"),
            ("ip-10-20-1-50.eu-west-1.compute.internal", "ip-10-20-1-50…"),
            (
                "production-general-purpose-workers-17",
                "production-g…-workers-17",
            ),
        ] {
            assert_eq!(shortened(name), expected);
        }
    }
}
