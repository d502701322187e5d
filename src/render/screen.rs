//! What an output stream can show.

use std::{env, io::IsTerminal, os::fd::AsFd};

use textwrap::{Options, WordSeparator, WordSplitter};

#[derive(Clone, Copy)]
pub enum Style {
    Bad = 31,
    Good = 32,
    Doubtful = 33,
    Faint = 2,
}

#[derive(Clone, Copy)]
pub struct Screen {
    /// None for a pipe or a file, which get plain, whole lines.
    pub width: Option<usize>,
    pub colour: bool,
}

impl Screen {
    pub fn of(stream: &(impl IsTerminal + AsFd)) -> Self {
        let is_terminal =
            stream.is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb");
        let width = is_terminal.then(|| {
            terminal_size::terminal_size_of(stream).map_or(80, |(width, _)| width.0.into())
        });
        Self {
            width,
            colour: is_terminal && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour {
            format!("\x1b[{}m{text}\x1b[0m", style as u8)
        } else {
            text.to_owned()
        }
    }

    /// Breaks at spaces only, so that names and URLs can be copied.
    pub fn paragraph(self, first: &str, text: &str) -> String {
        let hanging = " ".repeat(first.len());
        let options = Options::new(self.width.map_or(usize::MAX, |width| width.min(100)))
            .initial_indent(first)
            .subsequent_indent(&hanging)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .break_words(false);
        textwrap::fill(text, options) + "\n"
    }
}
