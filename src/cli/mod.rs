//! The command. `check` gives the module's report in a terminal; `watch` and `serve` follow an upgrade.

mod flags;
mod lasting;
mod progress;
mod serve;
mod watch;

use std::{
    ffi::{OsStr, OsString},
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use clap::ArgMatches;
use clap_complete::Shell;
use tokio::time::Instant;

use self::progress::Display;
use crate::{
    output,
    render::{Document, Format, screen::Screen, terminal},
    report::{Ending, Progress, Report},
    run,
    settings::Settings,
};

const PROGRAM: &str = env!("CARGO_PKG_NAME");

/// Whether a lone argument is a file's path, and neither a command nor a mistyped one.
pub fn is_path(argument: &OsStr) -> bool {
    let text = argument.to_string_lossy();
    let is_ours = text.starts_with('-')
        || ["check", "watch", "serve", "completions", "help"].contains(&&*text);
    !is_ours && (text.contains(['/', '.']) || Path::new(argument).is_file())
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let program = arguments
        .first()
        .and_then(|path| Path::new(path).file_name())
        .unwrap_or_default()
        .to_string_lossy();
    let name = if program.starts_with("kubectl-") {
        "kubectl admission-ready"
    } else {
        PROGRAM
    };
    let matches = match flags::command(name).try_get_matches_from(&arguments) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => flags::without_values(error).exit(),
        Err(help) => return output::print(help.to_string(), ExitCode::SUCCESS),
    };
    match matches.subcommand() {
        Some(("check", flags)) => return check(flags),
        Some(("watch", flags)) => return lasting::main(Box::pin(watch::run(flags))),
        Some(("serve", flags)) => return lasting::main(Box::pin(serve::run(flags))),
        _ => {}
    }
    let (mut script, completions) = (Vec::new(), matches.subcommand_matches("completions"));
    if let Some(shell) = completions.and_then(|it| it.get_one::<Shell>("shell")) {
        clap_complete::generate(*shell, &mut flags::command(PROGRAM), PROGRAM, &mut script);
    }
    output::print(script, ExitCode::SUCCESS)
}

#[derive(Clone, Copy, Default, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Output {
    #[default]
    Text,
    Json,
    Markdown,
    Junit,
    Html,
}

fn check(flags: &ArgMatches) -> ExitCode {
    let chosen = flags.get_one::<String>("output");
    let output: Output = chosen.and_then(|it| it.parse().ok()).unwrap_or_default();
    run::answer_panics(move |report| print(report, output));
    print(&wait(flags, output), output)
}

fn print(report: &Report, output: Output) -> ExitCode {
    let is_bad_input = matches!(report.ending, Ending::BadInput(_));
    let text = match output {
        Output::Text if is_bad_input => String::new(),
        Output::Text => terminal::report(report, Screen::of(&io::stdout())),
        Output::Json => format!("{:#}\n", report.to_json()),
        Output::Markdown => Document::of(report).render(Format::Markdown),
        Output::Junit => Document::of(report).render(Format::Junit),
        Output::Html => Document::of(report).render(Format::Html),
    };
    let status = output::print(text, report.exit_code());
    if is_bad_input && output != Output::Json {
        let _ = writeln!(io::stderr(), "error: {}", report.msg);
    }
    status
}

fn wait(flags: &ArgMatches, output: Output) -> Report {
    let (start, options) = (Instant::now(), flags::options(flags));
    let timeout = match Settings::timeout(&options) {
        Ok(timeout) => timeout,
        Err(error) => return Report::bad_input(error),
    };
    let screen = Screen::of(&io::stderr());
    let mut display =
        (screen.width.is_some() || output == Output::Text).then(|| Display::new(timeout));
    let watch = |elapsed, progress: &Progress| {
        if let Some(display) = &mut display {
            let text = display.update(elapsed, progress, Screen::of(&io::stderr()));
            let _ = write!(io::stderr(), "{text}");
        }
    };
    let asks_no_dry_runs = flags.get_flag(flags::FOR_SERVE);
    let settings = move || {
        let mut settings = flags::settings(options)?;
        settings.asks_no_dry_runs = asks_no_dry_runs;
        Ok(settings)
    };
    let report = run::supervise(start, timeout, settings, watch);
    if let Some(display) = &mut display {
        let _ = write!(io::stderr(), "{}", display.erase());
    }
    report
}
