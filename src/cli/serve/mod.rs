//! `admission_ready serve`: follows upgrades, repeats the survey, and answers HTTP with both.

mod http;
mod latest;
mod survey;

use std::{
    cell::RefCell,
    io::{self, Write},
    process::ExitCode,
    rc::Rc,
};

use clap::ArgMatches;
use tokio::sync::Notify;

use self::{latest::Latest, survey::Surveyor};
use super::{flags, lasting};
use crate::{
    render::following,
    report::picture::{Picture, State},
    run::{Follower, Patience},
};

pub async fn run(flags: &ArgMatches) -> Result<ExitCode, String> {
    let options = flags::options(flags);
    let surveyor = Surveyor::new(
        &options,
        flags::duration(flags, "interval")?.unwrap_or_default(),
    )?;
    let (settings, stall) = (flags::settings(options)?, lasting::stall(flags)?);
    let patience = Patience {
        stall,
        first_sight: stall,
    };
    let follower = Follower::new(&settings, patience).await?;
    let listener = http::listen(flags.get_one::<String>("listen").map_or("", |it| it)).await?;
    let latest = Rc::new(RefCell::new(Latest::new(
        surveyor.interval,
        surveyor.timeout,
    )));
    let survey_now = Notify::new();
    let following = follower.run(|picture: Picture| {
        let mut latest = latest.borrow_mut();
        let before = latest.upgrade();
        log(&following::changes(before, &picture));
        let is_first = before.server_version.is_none() && picture.server_version.is_some();
        let has_landed = picture.state == State::Landed && before.state != State::Landed;
        if is_first || has_landed {
            survey_now.notify_one();
        }
        latest.see(picture);
    });
    tokio::select! {
        never = following => match never {},
        never = surveyor.repeat(&latest, &survey_now) => match never {},
        never = http::answer(listener, &latest) => match never {},
        () = lasting::signalled() => Ok(ExitCode::SUCCESS),
    }
}

fn log(lines: &str) {
    let _ = io::stderr().write_all(lines.as_bytes());
}
