//! The state machine: what happens between the actions of two steps.

use crate::{Action, Warning};

/// One thing to do to the back ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Init,
    Start,
    Stop,
    Finalize,
    TraceReady,
    Clear,
    DeleteDir,
}

/// Ends a recording that holds nothing.
pub(crate) const DISCARD: &[Call] = &[Call::Stop, Call::Finalize, Call::Clear, Call::DeleteDir];

/// The warning and the calls on the way from one action to the next, or to the exit (`None`).
#[rustfmt::skip]
pub(crate) fn between(from: Action, to: Option<Action>) -> (Option<Warning>, &'static [Call]) {
    use Action::{None as N, Record as R, RecordAndSave as S, WarmUp as W};
    use Call::{Clear, DeleteDir, Finalize, Init, Start, Stop, TraceReady};
    use Warning::{CycleCutShort, RecordingDiscarded, WarmUpUnused};
    const EXIT: Option<Action> = None;

    match (from, to) {
        (N, Some(N) | EXIT) => (None,                     &[]),
        (N, Some(W))        => (None,                     &[Init]),
        (N, Some(R | S))    => (None,                     &[Init, Start]),

        (W, Some(N))        => (Some(WarmUpUnused),       &[Start, Stop, Finalize, Clear]),
        (W, Some(W))        => (None,                     &[]),
        (W, Some(R | S))    => (None,                     &[Start]),
        (W, EXIT)           => (Some(WarmUpUnused),       &[Finalize, Clear, DeleteDir]),

        (R, Some(N))        => (Some(RecordingDiscarded), &[Stop, Finalize, Clear]),
        (R, Some(W))        => (Some(RecordingDiscarded), &[Stop, Finalize, Clear, Init]),
        (R, Some(R | S))    => (None,                     &[]),
        (R | S, EXIT)       => (Some(CycleCutShort),      &[Stop, Finalize, TraceReady, Clear]),

        (S, Some(N))        => (None,                     &[Stop, Finalize, TraceReady, Clear]),
        (S, Some(W))        => (None,                     &[Stop, Finalize, TraceReady, Clear, Init]),
        (S, Some(R | S))    => (None,                     &[Stop, Finalize, TraceReady, Clear, Init, Start]),
    }
}
