use crate::{report::Outcome, settings::Settings};

pub async fn run(_: &Settings) -> Outcome {
    Outcome::default()
}
