//! What is shown while waiting: a few lines redrawn in place, or in a pipe one line for each
//! change.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    findings::Finding,
    render::screen::{Screen, Style},
    report::Progress,
    text::{printable_line, span},
};

/// A healthy cluster answers sooner, and then nothing flickers.
const QUIET_START: Duration = Duration::from_millis(300);
/// More could scroll off a small terminal, and then cannot be redrawn.
const MOST_LINES: usize = 16;

pub struct Display {
    timeout: Duration,
    drawn: Vec<String>,
    announced: BTreeSet<String>,
}

impl Display {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            drawn: vec![],
            announced: BTreeSet::new(),
        }
    }

    /// What to write now.
    pub fn update(&mut self, elapsed: Duration, progress: &Progress, screen: Screen) -> String {
        let Some(width) = screen.width else {
            return self.changes(elapsed, progress);
        };
        let fit = |(style, line): (Style, String)| {
            screen.paint(style, &cut(&printable_line(&line), width))
        };
        let frame: Vec<_> = self
            .frame(elapsed, progress)
            .into_iter()
            .take(MOST_LINES)
            .map(fit)
            .collect();
        if elapsed < QUIET_START || frame == self.drawn {
            return String::new();
        }
        let text = self.erase() + &frame.join("\n") + "\n";
        self.drawn = frame;
        text
    }

    pub fn erase(&mut self) -> String {
        match std::mem::take(&mut self.drawn).len() {
            0 => String::new(),
            lines => format!("\r\x1b[{lines}A\x1b[J"),
        }
    }

    fn frame(
        &self,
        elapsed: Duration,
        Progress { last, rounds, .. }: &Progress,
    ) -> Vec<(Style, String)> {
        let left = span(Duration::from_secs(
            self.timeout.saturating_sub(elapsed).as_secs(),
        ));
        let mut lines = vec![(
            Style::Faint,
            format!(
                "Waiting: round {}, {left} left. Ctrl-C shows what is known.",
                rounds + 1
            ),
        )];
        let blockers = |url: Option<&String>| -> Vec<_> {
            let here = last.awaited().filter(|it| it.server.as_ref() == url);
            let line = |finding: &Finding| match &finding.object {
                Some(object) => format!("  {}: {object}", finding.code),
                None => format!("  {}", finding.code),
            };
            here.map(|it| (Style::Doubtful, line(it))).collect()
        };
        for server in &last.servers {
            let (style, state) = if server.ready {
                (Style::Good, "ready    ")
            } else {
                (Style::Bad, "not ready")
            };
            let version = server.version.as_deref().unwrap_or_default();
            lines.push((style, format!("{state}  {}  {version}", server.url)));
            lines.extend(blockers(Some(&server.url)));
        }
        let anywhere = blockers(None);
        lines.extend((!anywhere.is_empty()).then(|| (Style::Bad, "not ready  the cluster".into())));
        lines.extend(anywhere);
        lines
    }

    fn changes(&mut self, elapsed: Duration, progress: &Progress) -> String {
        let name = |finding: &Finding| match &finding.server {
            Some(url) => format!("{} on {url}", finding.code),
            None => finding.code.to_string(),
        };
        let blocking: BTreeSet<_> = progress.last.awaited().map(name).collect();
        let ended = self
            .announced
            .difference(&blocking)
            .map(|blocker| format!("{}: over: {blocker}\n", span(elapsed)));
        let began = blocking
            .difference(&self.announced)
            .map(|blocker| format!("{}: waiting: {blocker}\n", span(elapsed)));
        let text = ended.chain(began).collect();
        self.announced = blocking;
        text
    }
}

/// A line that wrapped would take more rows than `erase` takes back.
fn cut(line: &str, width: usize) -> String {
    let mut used = 0;
    let fits = |character: &char| {
        used += if character.is_ascii() { 1 } else { 2 };
        used < width
    };
    line.chars().take_while(fits).collect()
}
