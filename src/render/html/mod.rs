//! One page for an approver, which loads nothing and needs no script. The templates escape every value.

mod picture;
mod sheet;
mod tasks;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::BTreeMap};

use askama::Template;

use self::sheet::Sheet;
use super::Document;
use crate::{
    findings::{Code, Cost, cost::time},
    report::{Asked, Report, Verdict, summary::TO_ACCEPT},
    text::{counted, printable_line, some_of},
};

/// Of a longer list of costs, the rest is at the end of the page.
const MOST_COSTS: usize = 10;

// `path` would look only in a folder `templates` beside Cargo.toml.
#[derive(Template)]
#[template(ext = "html", source = r#"{% include "src/render/html/page.html" %}"#)]
struct Page<'a> {
    title: String,
    notices: Vec<String>,
    /// It opens with a table of its sheets.
    is_survey: bool,
    sheets: Vec<Sheet<'a>>,
}

/// `notices` are lines of plain text, which stand above the verdict.
pub fn page(document: &Document, notices: &[String]) -> String {
    let sheet = Sheet::of(document, None, String::new());
    let page = Page {
        title: format!("{}: {}", sheet.heading, sheet.name),
        notices: notices.iter().map(|it| printable_line(it)).collect(),
        is_survey: false,
        sheets: vec![sheet],
    };
    page.to_string()
}

/// Many clusters by name: a table of them all, the worst first, and then each one's report.
pub fn survey(clusters: &BTreeMap<String, Report>) -> String {
    let mut sheets = Vec::from_iter(clusters.iter().zip(1..).map(|((name, report), number)| {
        Sheet::of(&Document::of(report), Some(name), format!("c{number}-"))
    }));
    sheets.sort_by_key(|it| Reverse(it.verdict));
    let ready = sheets.iter().filter(|it| it.verdict == Verdict::Ready);
    let page = Page {
        title: format!(
            "{} of {} ready",
            ready.count(),
            counted(sheets.len(), "cluster")
        ),
        notices: vec![],
        is_survey: true,
        sheets,
    };
    page.to_string()
}

/// What stands in its section, and what is left for the end of the page.
fn cut<T>(costs: &[T]) -> (&[T], &[T]) {
    costs.split_at(costs.len().min(MOST_COSTS))
}
