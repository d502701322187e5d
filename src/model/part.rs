//! What a waiting round can ask again, in place of a whole check.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// One of the check's own fixed list of writes, by its place there.
    Write(usize),
    /// A Node, and the Pods on it.
    Node(String),
    Pod {
        namespace: String,
        name: String,
    },
    /// A budget, and the Pods that it selects.
    Budget {
        namespace: String,
        name: String,
    },
    /// A Plan, without its drain.
    Plan {
        namespace: String,
        name: String,
    },
}

impl Part {
    /// Whether it stands for one write or Pod, where a fault can hold up many.
    pub fn is_single(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Pod { .. })
    }
}
