//! What only shows when the crates work together.

mod faults;
mod machine;
mod stored_dump;
mod support;
mod training;
