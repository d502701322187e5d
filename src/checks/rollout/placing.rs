//! Where the scheduler would put one Pod that does not exist yet.
