//! The parts of the manual, the module's documentation and the role that the code's tables give.

use std::collections::BTreeMap;

use admission_ready::{
    findings::Code,
    settings::{Check, Fallback, OPTIONS, OptionSpec},
};
use strum::{EnumMessage, EnumProperty, VariantNames};

/// Each file, with its parts by name.
pub fn files() -> Vec<(&'static str, BTreeMap<&'static str, String>)> {
    let each = |part: fn(&OptionSpec) -> String| OPTIONS.iter().map(part).collect::<String>();
    let checks = checks().map(|(name, text)| format!("| `{name}` | {text} |\n"));
    vec![
        ("docs/codes.md", codes()),
        (
            "docs/reference/options.md",
            [
                (
                    "options",
                    format!(
                        "\n| option | default | meaning |\n| --- | --- | --- |\n{}\n",
                        each(manual_row)
                    ),
                ),
                (
                    "checks",
                    format!(
                        "\n| check | the question that it answers |\n| --- | --- |\n{}\n",
                        checks.collect::<String>()
                    ),
                ),
            ]
            .into(),
        ),
        (
            "library/admission_ready.yml",
            [
                ("options", each(module_option)),
                (
                    "codes",
                    Code::VARIANTS
                        .iter()
                        .map(|code| format!("- {code}\n"))
                        .collect(),
                ),
            ]
            .into(),
        ),
        (
            "roles/admission_ready/meta/argument_specs.yml",
            [("options", each(role_variable))].into(),
        ),
        (
            "deploy/prometheus-operator/rules.yaml",
            [("alerts", alerts())].into(),
        ),
    ]
}

/// Without the file's heading.
fn alerts() -> String {
    let rules = super::read("deploy/prometheus/alerts.yaml");
    rules[rules.find("groups:").unwrap()..].into()
}

fn codes() -> BTreeMap<&'static str, String> {
    let mut topics = BTreeMap::new();
    for code in Code::VARIANTS
        .iter()
        .map(|name| name.parse::<Code>().unwrap())
    {
        let manual = code
            .get_documentation()
            .unwrap_or_else(|| panic!("{code} has no comment"));
        let topic = code
            .get_str("topic")
            .unwrap_or_else(|| panic!("{code} has no topic"));
        *topics.entry(topic).or_insert_with(|| "\n".to_owned()) +=
            &format!("### {code}\n\n{}\n", three_parts(code, manual));
    }
    topics
}

/// Fails unless the comment has exactly these parts, each in whole sentences.
fn three_parts(code: Code, comment: &str) -> String {
    let parts = [
        ("Wrong: ", "What is wrong"),
        ("Effect: ", "What would happen"),
        ("Fix: ", "What to do"),
    ];
    let paragraphs = Vec::from_iter(comment.trim().split("\n\n"));
    assert_eq!(paragraphs.len(), parts.len(), "{code} needs {parts:?}");
    let item = |(paragraph, (label, heading)): (&str, (&str, &str))| {
        let text = paragraph.strip_prefix(label).filter(|it| it.ends_with('.'));
        let text = text.unwrap_or_else(|| panic!("{code} needs sentences after {label:?}"));
        format!("- **{heading}:** {}\n", text.replace('\n', " "))
    };
    paragraphs.into_iter().zip(parts).map(item).collect()
}

fn checks() -> impl Iterator<Item = (&'static str, String)> {
    Check::VARIANTS.iter().map(|name| {
        let comment = name.parse::<Check>().unwrap().get_documentation().unwrap();
        (*name, comment.trim().replace('\n', " "))
    })
}

fn meaning(option: &OptionSpec) -> String {
    format!("{}. {}", option.help, option.details)
        .trim()
        .to_owned()
}

fn default(option: &OptionSpec) -> Option<String> {
    match option.default {
        Fallback::Nothing => None,
        Fallback::Value(yaml) => Some(format!("`{yaml}`")),
        Fallback::Words(words) => Some(words.into()),
    }
}

fn manual_row(option: &OptionSpec) -> String {
    let default = default(option).unwrap_or("none".into());
    format!("| `{}` | {default} | {} |\n", option.name, meaning(option))
}

/// A key whose value is this Markdown, in Ansible's markup and without its links.
fn folded(key: &str, markdown: &str) -> String {
    let mut text = String::new();
    for (index, piece) in markdown.split('`').enumerate() {
        text += &if index % 2 == 1 {
            format!("C({piece})")
        } else {
            unlinked(piece)
        };
    }
    let options = textwrap::Options::new(88).word_splitter(textwrap::WordSplitter::NoHyphenation);
    format!(
        "{key}: >-\n{}\n",
        textwrap::indent(&textwrap::fill(&text, options), "  ")
    )
}

fn unlinked(markdown: &str) -> String {
    match markdown.split_once("](") {
        Some((before, rest)) => {
            before.replace('[', "") + &unlinked(rest.split_once(')').unwrap().1)
        }
        // The start of a link whose words are code.
        None => markdown.trim_end_matches('[').into(),
    }
}

fn entry(name: &str, fields: &str) -> String {
    format!("{name}:\n{}", textwrap::indent(fields, "  "))
}

fn module_option(option: &OptionSpec) -> String {
    let mut fields = match option.default {
        Fallback::Nothing => folded("description", &meaning(option)),
        Fallback::Value(yaml) => {
            folded("description", &meaning(option)) + &format!("default: {yaml}\n")
        }
        Fallback::Words(words) => folded(
            "description",
            &format!("{} Default: {words}.", meaning(option)),
        ),
    };
    fields += match option.value {
        "FILE" if option.repeats => "type: list\nelements: raw\n",
        _ if option.repeats => "type: list\nelements: str\n",
        "BOOL" => "type: bool\n",
        "COUNT" => "type: int\n",
        "PATH" | "DURATION" | "SECONDS" => "type: raw\n",
        _ => "type: str\n",
    };
    if option.name == "checks" {
        fields += &entry(
            "choices",
            &checks()
                .chain([("all", "Every check except `host` and `upgraded`.".into())])
                .map(|(name, text)| folded(name, &text))
                .collect::<String>(),
        );
    }
    entry(option.name, &fields)
}

/// Raw, since null and empty text mean the default. The module judges the value.
fn role_variable(option: &OptionSpec) -> String {
    let own = Some(option.role_default.to_owned()).filter(|words| !words.is_empty());
    let default = own
        .or(default(option))
        .map(|words| format!(" Default: {words}."));
    let description = folded(
        "description",
        &(meaning(option) + &default.unwrap_or_default()),
    );
    entry(
        &format!("admission_ready_{}", option.name),
        &(description + "type: raw\n"),
    )
}
