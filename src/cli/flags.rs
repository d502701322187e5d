//! The command line's grammar, and from flags to options.

use std::{io, path::Path, time::Duration};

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
    settings::{AddonTable, Front, OPTIONS, OptionSpec, Settings, values},
};

const EXAMPLES: &str = "Examples:
  admission_ready check                              Would kubeadm's preflight pass now?
  admission_ready check --to 1.35 -o html            Survey the whole upgrade, for a ticket
  admission_ready check --checks drain --nodes db-1  Can this node be drained?
  admission_ready check --checks host --to 1.35      Do this node's files suit the target?
  admission_ready check --checks upgraded --to 1.35  Has the upgrade landed?";

/// The headings of the help, each with the options that answer it.
const QUESTIONS: [(&str, &str); 6] = [
    ("Which cluster", "kubeconfig context api_servers"),
    (
        "What is to be checked",
        "checks probes addon_tables namespace host_root read_only",
    ),
    (
        "Which upgrade",
        "target_version kubeadm_version kubeadm_force kubeadm_patches_dir kubeadm_ignore_preflight_errors image cordoned_first",
    ),
    (
        "How are the nodes drained",
        "nodes node_selector undrained serial drain_timeout drain_grace_period drain_pod_selector ask_eviction_webhooks",
    ),
    (
        "How long to wait",
        "timeout retries delay successes fail_fast",
    ),
    ("What may pass", "strict ignore waive"),
];

/// Those of `watch` beside its own `--timeout`.
const OF_WATCH: &str = "kubeconfig context api_servers target_version nodes node_selector undrained drain_pod_selector ignore waive";
/// `serve` sends no dry run, and gives a verdict whatever it is.
const NOT_OF_SERVE: &str = "read_only probes host_root ask_eviction_webhooks strict";
/// Marks the `check` that is a survey of `serve`.
pub const FOR_SERVE: &str = "for_serve";

fn flags(is_wanted: impl Fn(&str) -> bool) -> Vec<Arg> {
    let flags = QUESTIONS.iter().flat_map(|(question, names)| {
        let named = |name| OPTIONS.iter().find(|it| it.name == name);
        let wanted = names
            .split(' ')
            .filter(|it| is_wanted(it))
            .filter_map(named);
        wanted.map(|it| flag(it).help_heading(*question))
    });
    flags.collect()
}

pub fn flag_of(option: &str) -> String {
    format!("--{}", option.replace('_', "-"))
}

fn own(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

fn output(formats: &'static [&'static str]) -> Arg {
    own("output", "FORMAT", "How to print the result")
        .short('o')
        .value_parser(PossibleValuesParser::new(formats))
        .default_value("text")
}

fn stall() -> Arg {
    own(
        "stall",
        "DURATION",
        "How long nothing may move before that is a stall",
    )
    .default_value("10m")
}

fn watch() -> Command {
    let once = Arg::new("once").long("once").action(ArgAction::SetTrue);
    Command::new("watch")
        .about("Follow an upgrade until it lands, or say what holds it up")
        .after_help("Exit status: 0 landed, 1 stalled or out of time, 2 bad input. With --once it is 1 only for a stall. It only reads.")
        .arg(stall())
        .arg(own("timeout", "DURATION", "When to give up [default: never]"))
        .arg(once.help("Print the state now, and end"))
        .arg(output(&["text", "json"]))
        .args(flags(|name| OF_WATCH.split(' ').any(|it| it == name)))
        .mut_arg("target_version", |it| {
            it.help("Where the cluster is going [default: the Plans' version, else the newest that runs]")
        })
        .mut_arg("nodes", |it| it.help("The nodes to follow [default: every node]"))
}

fn serve() -> Command {
    let listen = own(
        "listen",
        "ADDRESS",
        "Where to serve /metrics, /healthz and the report at /",
    );
    Command::new("serve")
        .about("Follow upgrades and repeat a read-only survey, for Prometheus")
        .arg(listen.default_value("127.0.0.1:9791"))
        .arg(own("interval", "DURATION", "The time between two surveys").default_value("1h"))
        .arg(stall())
        .args(flags(|name| NOT_OF_SERVE.split(' ').all(|it| it != name)))
        .mut_arg("target_version", |it| {
            it.help("Where the cluster is going [default: the survey is for the next minor]")
        })
        .mut_arg("timeout", |it| {
            it.help("The deadline for each survey [default: about 2m]")
        })
        .mut_arg("retries", |it| {
            it.help("How many more rounds may fail in a survey [default: 1]")
        })
}

pub fn command(name: &str) -> Command {
    let for_serve = Arg::new(FOR_SERVE)
        .long("for-serve")
        .action(ArgAction::SetTrue);
    let check = Command::new("check")
        .about("Wait until the cluster would accept its upgrade, or say why it will not")
        .after_help(
            "Exit status: 0 ready, 1 unsure or blocked, 2 bad input or a report that could not be written. Nothing is stored in the cluster.",
        )
        .help_template(format!("{{about}}\n\n{EXAMPLES}\n\n{{usage-heading}} {{usage}}\n\n{{all-args}}{{after-help}}"))
        .args(flags(|_| true))
        .args([output(super::Output::VARIANTS), for_serve.hide(true)]);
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
        .subcommands([check, watch(), serve(), completions])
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
        "kubeconfig" | "waive" | "addon_tables" => flag.value_hint(ValueHint::FilePath),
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

/// With the paths of the probes, the waivers and the add-ons' tables, which are yet to be read.
pub fn options(flags: &ArgMatches) -> Map<String, Value> {
    let given = OPTIONS.iter().filter_map(|option| {
        let mut values = flags.try_get_many::<String>(option.name).ok()??.cloned();
        let value = if option.repeats {
            values.collect()
        } else {
            values.next_back().into()
        };
        Some((option.name.to_owned(), value))
    });
    given.collect()
}

/// Of a flag that is no option of the module's.
pub fn duration(flags: &ArgMatches, name: &str) -> Result<Option<Duration>, String> {
    let parse = |text: &String| match values::duration(&text.as_str().into()) {
        Ok(Duration::ZERO) => Err("it must be more than zero".into()),
        parsed => parsed,
    };
    let parsed = flags.get_one::<String>(name).map(parse).transpose();
    parsed.map_err(|reason| format!("Bad value for \"{name}\": {reason}."))
}

pub fn settings(mut options: Map<String, Value>) -> Result<Settings, String> {
    for (option, noun) in [
        ("probes", "probe"),
        ("waive", "waiver"),
        ("addon_tables", "add-on"),
    ] {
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
    let mut settings = Settings::new(&options).map_err(|error| error.to_string())?;
    settings.front = Front::Command;
    settings.kubeconfig = settings.kubeconfig.or_pod();
    Ok(settings)
}

fn content(option: &str, noun: &str, path: &str) -> Result<String, String> {
    let text = match path {
        "-" => input::read_text(io::stdin(), limits::PROBE_BYTES),
        _ if path.contains('\n') => {
            return Err(format!(
                "{} takes a file's path, or '-' for standard input.",
                flag_of(option)
            ));
        }
        _ => input::read_file(Path::new(path), limits::PROBE_BYTES),
    };
    let text = text.map_err(|error| error.to_string());
    // Only here is the file's name known.
    let text = text.and_then(|text| match option {
        "addon_tables" => AddonTable::all_in(&text).map(|_| text),
        _ => Ok(text),
    });
    text.map_err(|error| {
        let shown = secrets::shown_path(Path::new(""), Path::new(path));
        format!(
            "The {noun} file {} cannot be used: {error}.",
            shown.unwrap_or("that was named".into())
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_answers_one_question() {
        let mut placed = Vec::from_iter(QUESTIONS.iter().flat_map(|it| it.1.split(' ')));
        let mut all = Vec::from_iter(OPTIONS.iter().map(|it| it.name));
        placed.sort_unstable();
        all.sort_unstable();
        assert_eq!(placed, all);
    }
}
