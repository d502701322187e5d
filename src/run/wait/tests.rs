use proptest::prelude::*;

use super::*;
use crate::{
    findings::{Code, Origin},
    settings::Patience,
};

const DEFAULTS: Schedule = Schedule {
    timeout: Duration::from_secs(120),
    patience: None,
    retries: None,
    delay: Duration::from_millis(250),
    paced: true,
    successes: 1,
    fail_fast: true,
};

/// Plays a script of 50 ms rounds, whose last letter repeats: `p` passes, `f` fails, `d` holds a drain, `t` is
/// throttled, `a` and `b` meet one or another permanent blocker. Returns each round's start in
/// milliseconds, the end, and the ending.
fn play(schedule: Schedule, script: &str, each: Round) -> (Vec<u128>, u128, Ending) {
    let (mut waiter, mut started, mut starts) = (Waiter::new(schedule), Duration::ZERO, vec![]);
    let last = script.chars().last().unwrap();
    for letter in script.chars().chain(std::iter::repeat(last)) {
        starts.push(started.as_millis());
        let permanent = "ab".contains(letter).then(|| {
            (
                Code::PolicyDenied,
                Origin::Server,
                Some(letter.to_string()),
                None,
            )
        });
        let round = Round {
            started,
            ended: started + Duration::from_millis(50),
            passed: letter == 'p',
            permanent: permanent.into_iter().collect(),
            throttled: letter == 't',
            holds_only_drains: letter == 'd',
            ..each.clone()
        };
        match waiter.after(&round) {
            Next::RoundAt(at) => started = at,
            Next::StopAt(at, ending) => return (starts, at.as_millis(), ending),
        }
    }
    unreachable!()
}

fn plain(schedule: Schedule, script: &str) -> (Vec<u128>, u128, Ending) {
    play(schedule, script, Round::default())
}

fn within(seconds: u64) -> Schedule {
    Schedule {
        timeout: Duration::from_secs(seconds),
        ..DEFAULTS
    }
}

#[test]
fn a_gate_waits_for_each_kind_of_trouble_as_long_as_its_step_would() {
    let patience = Patience {
        with_a_drain: Duration::from_secs(9),
        otherwise: Duration::from_secs(3),
    };
    let schedule = Schedule {
        patience: Some(patience),
        delay: Duration::from_millis(950),
        ..DEFAULTS
    };
    for (script, seconds, ending) in [
        ("d", 9, Ending::TimedOut),
        ("f", 3, Ending::TimedOut),
        ("dddddddp", 7, Ending::Passed),
        ("ddddffdp", 7, Ending::Passed),
        ("ddddf", 6, Ending::TimedOut),
    ] {
        let (_, end, found) = plain(schedule, script);
        assert_eq!((end / 1000, found), (seconds, ending), "{script}");
    }
}

#[test]
fn pauses_after_a_failure_and_not_after_a_pass() {
    let schedule = Schedule {
        successes: 3,
        ..DEFAULTS
    };
    assert_eq!(
        plain(schedule, "fppfp"),
        (vec![0, 300, 350, 400, 700, 750, 800], 850, Ending::Passed)
    );
}

#[test]
fn retries_count_as_in_ansible_and_passes_use_none() {
    let retrying = |retries| Schedule {
        retries: Some(retries),
        successes: 2,
        ..DEFAULTS
    };
    assert_eq!(plain(retrying(0), "f"), (vec![0], 50, Ending::OutOfRetries));
    assert_eq!(
        plain(retrying(2), "f"),
        (vec![0, 300, 600], 650, Ending::OutOfRetries)
    );
    assert_eq!(plain(retrying(2), "ffp").2, Ending::Passed);
    assert_eq!(plain(retrying(0), "p").2, Ending::Passed);
}

#[test]
fn ends_at_the_deadline() {
    assert_eq!(
        plain(within(1), "f"),
        (vec![0, 300, 600, 900], 1000, Ending::TimedOut)
    );
    assert_eq!(
        plain(
            Schedule {
                successes: 1000,
                ..within(1)
            },
            "p"
        )
        .2,
        Ending::TimedOut
    );
}

#[test]
fn a_permanent_blocker_is_confirmed_a_second_later_whatever_the_delay() {
    assert_eq!(
        plain(DEFAULTS, "a"),
        (vec![0, 300, 600, 900, 1050], 1100, Ending::Permanent)
    );
    let slow = Schedule {
        delay: Duration::from_secs(5),
        ..DEFAULTS
    };
    assert_eq!(plain(slow, "a"), (vec![0, 1050], 1100, Ending::Permanent));
}

#[test]
fn denials_that_take_turns_are_confirmed_too() {
    assert_eq!(plain(DEFAULTS, "abababababp").2, Ending::Permanent);
}

#[test]
fn nothing_but_the_same_blocker_confirms_one() {
    assert_eq!(plain(DEFAULTS, "afffffbp").2, Ending::Passed);
    assert_eq!(
        plain(
            Schedule {
                successes: 2,
                ..DEFAULTS
            },
            "aaapaaap"
        )
        .2,
        Ending::Passed
    );
    assert_eq!(
        plain(
            Schedule {
                fail_fast: false,
                ..within(5)
            },
            "a"
        )
        .2,
        Ending::TimedOut
    );
}

#[test]
fn eases_off_while_throttled() {
    assert_eq!(
        plain(DEFAULTS, "ttttttfp").0,
        [0, 550, 1600, 3650, 7700, 15750, 23800, 24100]
    );
}

#[test]
fn honours_retry_after_up_to_the_deadline() {
    let after = |seconds| Round {
        retry_after: Some(Duration::from_secs(seconds)),
        ..Round::default()
    };
    assert_eq!(play(DEFAULTS, "tp", after(3)).0, [0, 3050]);
    assert_eq!(
        play(within(2), "t", after(u64::MAX)),
        (vec![0], 2000, Ending::TimedOut)
    );
}

#[test]
fn paces_heavy_rounds_unless_the_delay_was_chosen() {
    let heavy = Round {
        requests: 34,
        ..Round::default()
    };
    assert_eq!(
        play(DEFAULTS, "fffp", heavy.clone()).0,
        [0, 450, 2450, 4450]
    );
    assert_eq!(
        play(
            Schedule {
                paced: false,
                ..DEFAULTS
            },
            "fffp",
            heavy
        )
        .0,
        [0, 300, 600, 900]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_run_keeps_its_promises(
        script in "[pfabt]{1,30}",
        (retries, successes, fail_fast) in (prop::option::of(0..8u32), 1..4u32, any::<bool>()),
        (timeout, delay) in (1..20u64, 0..3000u64),
    ) {
        let schedule = Schedule { retries, successes, fail_fast, delay: Duration::from_millis(delay), ..within(timeout) };
        let (starts, end, ending) = plain(schedule, &script);
        let played: String = script.chars().chain(script.chars().last().into_iter().cycle()).take(starts.len()).collect();
        prop_assert!(starts.windows(2).all(|pair| pair[0] + 50 <= pair[1]));
        prop_assert!(end <= u128::from(timeout) * 1000 + 50);
        prop_assert_eq!(ending == Ending::Passed, played.ends_with(&"p".repeat(successes as usize)));
        prop_assert!(retries.is_none_or(|retries| played.replace('p', "").len() <= retries as usize + 1));
        if ending == Ending::Permanent {
            let first = played.find(played.chars().last().unwrap()).unwrap();
            prop_assert!(fail_fast && starts[starts.len() - 1] >= starts[first] + 1000);
        }
    }
}

#[test]
fn a_certain_verdict_waits_a_minute_for_a_server_that_went_away() {
    let outage = Round {
        met_an_outage: true,
        ..Round::default()
    };
    let (_, end, ending) = play(DEFAULTS, "a", outage);
    assert_eq!((end / 1000, ending), (60, Ending::Permanent));
    assert_eq!(plain(DEFAULTS, "a").1 / 1000, 1);
}
