//! Black-box tests of `ms-ordercheck`: they use the public API and the program, nothing else.

mod damaged_files;
mod hostile_pickles;
mod producers;
#[cfg(feature = "cli")]
mod program;
mod random_jobs;
mod recorded_jobs;
mod support;
