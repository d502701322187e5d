//! What we know of a request that has yet to be made.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Known {
    Whole(Value),
    /// An object that is there. Of a field that is not named here, nothing is known.
    Partly(BTreeMap<String, Known>),
    Absent,
}

impl Default for Known {
    fn default() -> Self {
        Self::Partly(BTreeMap::new())
    }
}

impl Known {
    pub fn whole(value: impl Into<Value>) -> Self {
        Self::Whole(value.into())
    }

    /// None is a field of which nothing is known.
    pub fn partly<'a>(fields: impl IntoIterator<Item = (&'a str, Option<Self>)>) -> Self {
        let known = |(name, field): (&str, Option<Self>)| Some((name.to_owned(), field?));
        Self::Partly(fields.into_iter().filter_map(known).collect())
    }

    /// Just what is known to be there.
    pub(super) fn value(&self) -> Option<Value> {
        match self {
            Self::Whole(value) => Some(value.clone()),
            Self::Partly(fields) => {
                let present =
                    |(name, field): (&String, &Self)| Some((name.clone(), field.value()?));
                Some(fields.iter().filter_map(present).collect())
            }
            Self::Absent => None,
        }
    }
}
