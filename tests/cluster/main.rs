//! The product, run as users run it, against real API servers. Needs `make tools` once.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod support;

mod policies;
