//! The command line's grammar, and from flags to options.

use std::{io, path::Path};

use clap::{
    Arg, ArgAction, ArgMatches, Command, ValueHint,
    builder::PossibleValuesParser,
    error::{ContextKind, ContextValue, ErrorKind},
    value_parser,
};
use clap_complete::Shell;
use serde_json::{Map, Value};
use strum::VariantNames;

use crate::{
    input, limits, secrets,
    settings::{OPTIONS, OptionSpec, Settings},
};

pub fn command(name: &str) -> Command {
    let output = Arg::new("output")
        .long("output")
        .short('o')
        .value_name("FORMAT")
        .value_parser(PossibleValuesParser::new(super::Output::VARIANTS));
    let check = Command::new("check")
        .about("Wait until the cluster would accept its upgrade, or say why it will not")
        .after_help(
            "Exit status: 0 ready, 1 not ready, 2 bad input or a report that could not be written. Nothing is stored in the cluster.",
        )
        .args(OPTIONS.iter().map(flag))
        .arg(output.default_value("text").help("How to print the result"));
    let completions = Command::new("completions")
        .about("Print a completion script")
        .arg(
            Arg::new("shell")
                .required(true)
                .value_parser(value_parser!(Shell)),
        );
    Command::new(super::PROGRAM)
        .bin_name(name.to_owned())
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands([check, completions])
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(100)
}

/// Values stay text: `Settings` judges them, as it does Ansible's.
fn flag(option: &OptionSpec) -> Arg {
    let flag = Arg::new(option.name)
        .long(option.name.replace('_', "-"))
        .value_name(option.value)
        .help(option.flag_help())
        .allow_negative_numbers(true)
        .action(if option.repeats {
            ArgAction::Append
        } else {
            ArgAction::Set
        });
    match option.name {
        "kubeconfig" | "waive" => flag.value_hint(ValueHint::FilePath),
        "probes" => flag
            .short('f')
            .alias("probe")
            .value_hint(ValueHint::FilePath),
        "target_version" => flag.visible_alias("to"),
        "host_root" => flag.value_hint(ValueHint::DirPath),
        "namespace" => flag.short('n'),
        _ if option.value == "BOOL" => flag.num_args(0..=1).default_missing_value("true"),
        _ => flag,
    }
}

/// clap quotes a word that it cannot place, which may be a secret. A flag's name is none.
pub fn without_values(mut error: clap::Error) -> clap::Error {
    let quoted = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    let word = error
        .get(quoted)
        .map(ToString::to_string)
        .unwrap_or_default();
    let is_flag =
        quoted == ContextKind::InvalidArg && word.starts_with('-') && !word.contains(['=', ' ']);
    if !word.is_empty() && !is_flag {
        error.insert(quoted, ContextValue::String("...".into()));
        error.remove(ContextKind::Suggested);
    }
    error
}

/// With the paths of the probes and the waivers, which are yet to be read.
pub fn options(flags: &ArgMatches) -> Map<String, Value> {
    let given = OPTIONS.iter().filter_map(|option| {
        let mut values = flags.get_many::<String>(option.name)?.cloned();
        let value = if option.repeats {
            values.collect()
        } else {
            values.next_back().into()
        };
        Some((option.name.to_owned(), value))
    });
    given.collect()
}

pub fn settings(mut options: Map<String, Value>) -> Result<Settings, String> {
    for (option, noun) in [("probes", "probe"), ("waive", "waiver")] {
        let mut bytes = 0;
        let paths = options.get_mut(option).and_then(Value::as_array_mut);
        for path in paths.into_iter().flatten() {
            let text = content(option, noun, path.as_str().unwrap_or_default())?;
            bytes += text.len();
            if bytes > limits::ARGS_BYTES {
                return Err(format!(
                    "Together the {noun} files are larger than the limit of {}.",
                    limits::Size(limits::ARGS_BYTES)
                ));
            }
            *path = text.into();
        }
    }
    Settings::new(&options).map_err(|error| error.to_string())
}

fn content(option: &str, noun: &str, path: &str) -> Result<String, String> {
    let text = match path {
        "-" => input::read_text(io::stdin(), limits::PROBE_BYTES),
        _ if path.contains('\n') => {
            return Err(format!(
                "--{option} takes a file's path, or '-' for standard input."
            ));
        }
        _ => input::read_file(Path::new(path), limits::PROBE_BYTES),
    };
    text.map_err(|error| {
        let shown = secrets::shown_path(Path::new(""), Path::new(path));
        format!(
            "The {noun} file {} cannot be used: {error}.",
            shown.unwrap_or("that was named".into())
        )
    })
}
