pub fn page(document: &super::Document, notices: &[String]) -> String {
    notices.join("\n") + &document.render(super::Format::Markdown)
}
