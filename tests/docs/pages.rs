//! The manual as a whole: its length, its shape and its links.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::root;

/// For the README and the guides together, with their examples.
const MOST_WORDS: usize = 7_000;

/// It is reference, and stays where the `docs` key of every finding points.
const CODES: &str = "docs/codes.md";

/// Without hidden files, links, and what a build leaves.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let below = entries.flat_map(|entry| {
        let name = entry.file_name().into_string().unwrap();
        let kind = entry.file_type().unwrap();
        let is_built = ["target", "dist", "__pycache__"].contains(&name.as_str());
        if name.starts_with('.') || is_built || kind.is_symlink() {
            vec![]
        } else if kind.is_dir() {
            files_below(&entry.path())
        } else {
            vec![entry.path()]
        }
    });
    below.collect()
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "md")
}

/// The pages that a user reads before the reference.
fn guides() -> Vec<PathBuf> {
    let docs = root().join("docs");
    let mut pages = files_below(&docs);
    pages.retain(|it| is_page(it) && it.parent() == Some(&docs) && !it.ends_with(CODES));
    pages
}

fn text_of(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// What is outside the blocks of code.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The page's anchors, as GitHub makes them from its headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let kept = words.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        kept.replace(' ', "-")
    };
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => from.to_owned(),
        _ => from.with_file_name(file),
    };
    target.exists()
        && (anchor.is_empty() || anchors(&text_of(&target)).iter().any(|it| it == anchor))
}

#[test]
fn the_users_pages_are_short() {
    let pages = guides().into_iter().chain([root().join("README.md")]);
    let words = pages.map(|it| text_of(&it).split_whitespace().count());
    let words: usize = words.sum();
    assert!(words < MOST_WORDS, "they have {words} words");
}

#[test]
fn each_guide_starts_with_a_command_and_is_in_the_readme() {
    let readme = text_of(&root().join("README.md"));
    for guide in guides() {
        let page = text_of(&guide);
        let (opening, _) = page.split_once("```console\n$ ").unwrap_or((&page, ""));
        assert!(opening.split_whitespace().count() < 60, "{guide:?}");
        let path = guide.strip_prefix(root()).unwrap().display();
        assert!(readme.contains(&format!("]({path})")), "{path}");
    }
}

#[test]
fn every_link_of_a_page_leads_somewhere() {
    let mut broken = Vec::new();
    for page in files_below(root()).iter().filter(|it| is_page(it)) {
        for after in prose(&text_of(page)).split("](").skip(1) {
            let link = after.split(')').next().unwrap();
            if !link.starts_with("https://") && !leads_somewhere(page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_that_another_file_names_exists() {
    let is_in_a_path = |it: char| it.is_alphanumeric() || "/._-#".contains(it);
    let mut broken = Vec::new();
    for file in files_below(root()) {
        // A picture or a binary names none.
        let text = fs::read_to_string(&file).unwrap_or_default();
        for word in text.split(|it| !is_in_a_path(it)) {
            let path = word.trim_end_matches(['.', '#']);
            let is_ours = path.starts_with("docs/") && path.contains('.');
            if is_ours && !leads_somewhere(&root().join("README.md"), path) {
                broken.push(format!("{}: {path}", file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
