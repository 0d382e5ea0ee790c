//! Which steps are recorded.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Error;

/// What the profiler does during a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    None,
    /// Prepare the back ends, and record nothing.
    WarmUp,
    /// Record.
    Record,
    /// Record, and save the cycle when the step ends.
    RecordAndSave,
}

impl Action {
    /// `N`, `W`, `R` or `S`.
    pub fn letter(self) -> char {
        match self {
            Self::None => 'N',
            Self::WarmUp => 'W',
            Self::Record => 'R',
            Self::RecordAndSave => 'S',
        }
    }

    pub(crate) fn records(self) -> bool {
        matches!(self, Self::Record | Self::RecordAndSave)
    }
}

/// Cycles of waiting, warming up and recording.
///
/// ```
/// use ms_profiler::Schedule;
///
/// let schedule = Schedule::new(1, 1, 2)?.repeat(2).skip_first(2);
/// let letters: String = (0..11).map(|step| schedule.action(step).letter()).collect();
/// assert_eq!(letters, "NNNWRSNWRSN");
/// # Ok::<(), ms_profiler::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    #[serde(default)]
    wait: u64,
    active: std::num::NonZeroU64,
    #[serde(default)]
    warmup: u64,
    #[serde(default)]
    repeat: u64,
    #[serde(default)]
    skip_first: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    skip_first_wait: bool,
}

impl Schedule {
    /// Endless cycles of `wait` idle steps, `warmup` steps, and `active` recorded ones.
    /// It is an error if `active` is 0.
    pub fn new(wait: u64, warmup: u64, active: u64) -> Result<Self, Error> {
        let active = active.try_into().map_err(|_| {
            Error::Settings("`active` is 0, but a cycle must record a step".to_owned())
        })?;
        Ok(Self { wait, active, warmup, repeat: 0, skip_first: 0, skip_first_wait: false })
    }

    /// Ends after this many cycles. 0 never ends.
    #[must_use]
    pub fn repeat(self, repeat: u64) -> Self {
        Self { repeat, ..self }
    }

    /// Leaves out this many steps before the first cycle.
    #[must_use]
    pub fn skip_first(self, skip_first: u64) -> Self {
        Self { skip_first, ..self }
    }

    /// Leaves out the first cycle's wait, for an early first trace and rare later ones.
    #[must_use]
    pub fn skip_first_wait(self, skip_first_wait: bool) -> Self {
        Self { skip_first_wait, ..self }
    }

    /// The action of a step, counted from 0.
    pub fn action(&self, step: u64) -> Action {
        let Some(step) = step.checked_sub(self.skip_first) else { return Action::None };
        // The sums of these need more than 64 bits.
        let [step, wait, warmup, active] =
            [step, self.wait, self.warmup, self.active.get()].map(u128::from);
        let step = if self.skip_first_wait { step + wait } else { step };
        let length = wait + warmup + active;
        match step % length {
            _ if self.repeat != 0 && step / length >= u128::from(self.repeat) => Action::None,
            place if place < wait => Action::None,
            place if place < wait + warmup => Action::WarmUp,
            place if place < length - 1 => Action::Record,
            _ => Action::RecordAndSave,
        }
    }

    pub(crate) fn warms_up(&self) -> bool {
        self.warmup > 0
    }
}

/// Where a profiler's actions come from.
#[derive(Clone)]
pub(crate) enum Plan {
    /// One recording from `start` to `stop`, without step spans.
    Everything,
    Cycles(Schedule),
    Custom(Arc<dyn Fn(u64) -> Action + Send + Sync>),
    Disabled,
}

impl Plan {
    pub(crate) fn action(&self, step: u64) -> Action {
        match self {
            Self::Everything => Action::Record,
            Self::Cycles(schedule) => schedule.action(step),
            Self::Custom(choose) => choose(step),
            Self::Disabled => Action::None,
        }
    }

    pub(crate) fn schedule(&self) -> Option<Schedule> {
        match self {
            Self::Cycles(schedule) => Some(*schedule),
            _ => None,
        }
    }

    pub(crate) fn has_steps(&self) -> bool {
        matches!(self, Self::Cycles(_) | Self::Custom(_))
    }
}
