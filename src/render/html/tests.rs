//! tests/browser has how the page looks.

use super::page;
use crate::{render::Document, report::Report};

#[test]
fn notices_stand_above_the_verdict_as_text() {
    let report = Report::bad_input("No such <file>.");
    let notices = ["Stalled: <b>w1</b>\u{1b}".into(), "Stale.".into()];
    let page = page(&Document::of(&report), &notices);
    let (above, below) = page.split_once("<h1>Not ready</h1>").unwrap();
    let expected = r"<p>Stalled: &#60;b&#62;w1&#60;/b&#62;\u{1b}</p><p>Stale.</p>";
    assert!(above.contains(expected), "{above}");
    assert!(below.contains("No such &#60;file&#62;."), "{below}");
}
