//! `matchConditions`, evaluated over what is known of a request.

mod sieve;
#[cfg(test)]
mod tests;

use std::{
    cell::{Cell, OnceCell},
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use cel::{
    Context, Deadline, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions,
    extractors::This,
    parser::{
        PrattParser,
        pratt_parser::{Lexer, TokenKind},
    },
};
use regex_lite::RegexBuilder;
use serde::Deserialize;

use super::{Attributes, FailurePolicy, Known};

const MOST_BYTES: usize = 16 << 10;
/// The parser limits brackets, but recurses along a chain of operators.
const MOST_TOKENS: usize = 600;
const MOST_ITERATIONS: u64 = 2000;
/// For all requests to one webhook in a round. A real condition takes microseconds.
const TIME: Duration = Duration::from_secs(2);
const REGEX_BYTES: usize = 64 << 10;
const REGEX_TEXT_BYTES: usize = 1 << 10;

/// Whether a request meets a webhook or a policy, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Exempt,
    Unknown,
    Matches,
}

/// In order of precedence: one false condition decides, even beside errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Unknown,
    Error,
    True,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct MatchConditions {
    all: Vec<Condition>,
    #[serde(skip)]
    spent: Cell<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    expression: String,
    #[serde(skip)]
    parsed: OnceCell<Option<Arc<IdedExpr>>>,
}

impl MatchConditions {
    /// A request that an error refuses has met the webhook as surely as one that is sent to it.
    pub fn reach(&self, request: &Attributes, on_error: FailurePolicy) -> Reach {
        match (self.truth(request), on_error) {
            (Truth::False, _) | (Truth::Error, FailurePolicy::Ignore) => Reach::Exempt,
            (Truth::Unknown, _) => Reach::Unknown,
            (Truth::True, _) | (Truth::Error, FailurePolicy::Fail) => Reach::Matches,
        }
    }

    pub fn are_false(&self, request: &Attributes) -> bool {
        self.truth(request) == Truth::False
    }

    /// Whether it may be worth finding out that field of a request.
    pub fn mention(&self, field: &str) -> bool {
        self.all.iter().any(|it| it.expression.contains(field))
    }

    fn truth(&self, request: &Attributes) -> Truth {
        if self.all.is_empty() {
            return Truth::True;
        }
        let variables = request.variables();
        let truth = |condition: &Condition| {
            let (started, left) = (Instant::now(), TIME.checked_sub(self.spent.get())?);
            let truth = condition.truth(&variables, &Deadline::at(started + left));
            self.spent.set(self.spent.get() + started.elapsed());
            truth
        };
        let truths = self
            .all
            .iter()
            .map(|it| truth(it).unwrap_or(Truth::Unknown));
        truths.min().unwrap_or(Truth::True)
    }
}

impl Condition {
    fn truth(&self, variables: &Known, deadline: &Deadline) -> Option<Truth> {
        let parsed = self.parsed.get_or_init(|| parse(&self.expression));
        let sifted = sieve::sift(parsed.as_ref()?, variables)?;
        let mut context = Context::with_env(ENVIRONMENT.clone()?);
        context.set_interrupt(deadline);
        // The library has one of its own only with a much larger engine.
        context.add_function("matches", matches).ok()?;
        for (name, value) in variables.value()?.as_object()? {
            context.add_variable(name, value).ok()?;
        }
        match context.resolve(&sifted.expression) {
            Ok(Value::Bool(true)) => Some(Truth::True),
            Ok(Value::Bool(false)) => Some(Truth::False),
            Err(ExecutionError::NoSuchKey(_)) if !sifted.has_doubt => Some(Truth::Error),
            _ => None,
        }
    }
}

static ENVIRONMENT: LazyLock<Option<Arc<Env>>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    environment.add_extension(extensions::strings).ok()?;
    environment.add_extension(extensions::sets).ok()?;
    Some(Arc::new(environment))
});

fn parse(source: &str) -> Option<Arc<IdedExpr>> {
    if source.len() > MOST_BYTES {
        return None;
    }
    let mut lexer = Lexer::new(source);
    let mut tokens = std::iter::repeat_with(|| lexer.lex().kind)
        .take(source.len() + 1)
        .filter(|kind| *kind != TokenKind::TokWhitespace)
        .take(MOST_TOKENS);
    let last = tokens.find(|kind| matches!(kind, TokenKind::TokEnd | TokenKind::TokError))?;
    let parser = PrattParser::new()
        .enable_optional_syntax(true)
        .max_recursion_depth(sieve::DEEPEST);
    let parsed = (last == TokenKind::TokEnd).then(|| parser.parse(source).ok());
    parsed.flatten().map(Arc::new)
}

/// An error wherever Go's engine might read the pattern otherwise.
fn matches(This(text): This<Arc<String>>, pattern: Arc<String>) -> Result<bool, ExecutionError> {
    let is_plain = |it: &str| it.bytes().all(|byte| byte.is_ascii_graphic());
    let differs = [r"\<", r"\>", r"\b{"].iter().any(|it| pattern.contains(it));
    let is_safe = text.len() <= REGEX_TEXT_BYTES && is_plain(&text) && is_plain(&pattern);
    let regex = (is_safe && !differs).then(|| {
        RegexBuilder::new(&pattern)
            .size_limit(REGEX_BYTES)
            .build()
            .ok()
    });
    let found = regex.flatten().map(|regex| regex.is_match(&text));
    found.ok_or_else(|| ExecutionError::function_error("matches", "not evaluated"))
}
