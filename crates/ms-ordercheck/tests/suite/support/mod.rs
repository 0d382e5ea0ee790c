//! Input writers and report readers that several test modules share.

pub(crate) mod answer;
pub(crate) mod dump;
pub(crate) mod fixtures;
pub(crate) mod log;
pub(crate) mod prediction;
pub(crate) mod random;
