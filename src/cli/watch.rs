//! `admission_ready watch`: an upgrade, until it lands or stalls.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::ArgMatches;
use tokio::{sync::mpsc, time::sleep};

use super::{flags, lasting};
use crate::{
    findings::{Code, Finding},
    output,
    render::{following, screen::Screen},
    report::picture::{Picture, State},
    run::{Follower, Patience},
    text::span,
};

/// `--once` waits this long for an API server that may be restarting.
const FIRST_SIGHT: Duration = Duration::from_secs(30);
const NOT_LANDED: u8 = 1;

pub async fn run(flags: &ArgMatches) -> Result<ExitCode, String> {
    let settings = flags::settings(flags::options(flags))?;
    let (stall, timeout) = (lasting::stall(flags)?, flags::duration(flags, "timeout")?);
    let is_once = flags.get_flag("once");
    let first_sight = if is_once {
        stall.min(FIRST_SIGHT)
    } else {
        stall
    };
    let (sender, mut pictures) = mpsc::unbounded_channel();
    let following = async {
        let follower = Follower::new(&settings, Patience { stall, first_sight }).await?;
        match follower.run(|picture| drop(sender.send(picture))).await {}
    };
    let is_json = flags
        .get_one::<String>("output")
        .is_some_and(|it| it == "json");
    let mut display = Display {
        is_json,
        is_once,
        ..Display::default()
    };
    let showing = async {
        while let Some(picture) = pictures.recv().await {
            let is_a_slip = |it: &&Finding| it.code == Code::NodeMissing && it.blocks();
            if let Some(slip) = picture
                .findings
                .iter()
                .find(is_a_slip)
                .filter(|_| picture.nodes.is_empty())
            {
                return Err(format!("{} kubectl get nodes lists them.", slip.message));
            }
            let status = match picture.state {
                State::Stalled => Some(NOT_LANDED),
                _ if !picture.watching => None,
                State::Landed => Some(0),
                _ => is_once.then_some(0),
            };
            if let Some(status) = display.show(picture, status) {
                return Ok(status);
            }
        }
        Ok(ExitCode::from(NOT_LANDED))
    };
    let gave_up = tokio::select! {
        failed = following => return failed,
        status = showing => return status,
        () = lasting::signalled() => "Interrupted before the upgrade had landed.".to_owned(),
        Some(time) = async { sleep(timeout?).await; timeout } => {
            format!("The upgrade has not landed within the timeout of {}.", span(time))
        }
    };
    let _ = writeln!(io::stderr(), "{gave_up}");
    Ok(ExitCode::from(NOT_LANDED))
}

#[derive(Default)]
struct Display {
    is_json: bool,
    is_once: bool,
    shown: Picture,
    /// The lines of the live table.
    drawn: Vec<String>,
}

impl Display {
    /// `status` is given with the last picture. Gives the one to end with, if it is to end.
    fn show(&mut self, picture: Picture, status: Option<u8>) -> Option<ExitCode> {
        let is_new = !picture.is_like(&self.shown);
        if status.is_none() && picture.nodes.is_empty() {
            // No state is known yet, so standard output gets none.
            for finding in picture.findings.iter().filter(|_| is_new) {
                let _ = writeln!(io::stderr(), "waiting: {}", finding.message);
            }
            self.shown = picture;
            return None;
        }
        let screen = Screen::of(&io::stdout());
        let text = match screen.width {
            _ if self.is_json && !is_new => String::new(),
            _ if self.is_json => format!("{}\n", serde_json::json!(picture)),
            None if !self.is_once => following::changes(&self.shown, &picture),
            _ => self.redraw(&picture, screen, status.is_some()),
        };
        self.shown = picture;
        match status {
            Some(status) => Some(output::print(text, status.into())),
            // Nobody reads it any more, and the upgrade has not landed.
            None => {
                let mut stdout = io::stdout();
                let written = stdout
                    .write_all(text.as_bytes())
                    .and_then(|()| stdout.flush());
                written.is_err().then(|| NOT_LANDED.into())
            }
        }
    }

    /// The last one stays on the screen, and so may be of any length.
    fn redraw(&mut self, picture: &Picture, screen: Screen, is_last: bool) -> String {
        let size = terminal_size::terminal_size_of(io::stdout());
        // The cursor takes a line.
        let height = size
            .map_or(24, |(_, height)| usize::from(height.0))
            .saturating_sub(1);
        let lines = match is_last {
            true => following::table(picture, screen),
            false => following::live_table(picture, screen, height),
        };
        if lines == self.drawn {
            return String::new();
        }
        let erase = match self.drawn.len() {
            0 => String::new(),
            count => format!("\r\x1b[{count}A\x1b[J"),
        };
        self.drawn = lines;
        erase + &self.drawn.join("\n") + "\n"
    }
}
