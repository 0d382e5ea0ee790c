//! Black-box tests of `ms-triage`, on small logs with invented hosts, ranks and times.

mod aftermath;
mod causes;
mod early_end;
mod envelopes;
mod hccl;
mod hosts;
mod launchers;
mod numbering;
mod ordering;
#[cfg(feature = "cli")]
mod program;
mod recorded;
mod sacct;
mod schedulers;
mod startup;
mod storage;
mod support;
mod survived;
mod watched;
