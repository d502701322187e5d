//! What a table can say about a setting.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    /// Known to be refused: the only verdict on which a blocker may rest.
    Refused(Refusal),
    /// The tables cannot tell.
    NotKnown,
}

/// Reads on from the setting's name: "`NodeSwap` is locked to true".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("was removed in 1.{since}")]
    Removed { since: u32 },
    #[error("is locked to {to}")]
    Locked { to: bool },
    #[error("came with 1.{since}, after the emulated version")]
    NewerThanEmulated { since: u32 },
    /// Absent from a complete list.
    #[error("is not recognized")]
    Unrecognized,
    #[error("is malformed")]
    Malformed,
}
