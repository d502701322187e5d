use super::Stored;
use crate::report::Outcome;

pub async fn run(_: Stored<'_>) -> Outcome {
    Outcome::default()
}
