//! Every rank's operations, and what they can prove. The kinds of input are told apart only here.

use std::borrow::Cow;

use ms_evidence::log::{Concern, What};
use ms_evidence::operations::{Signature, Tables, Timeline};
use ms_evidence::{Problem, RecordKind, Run, SetAside};

use super::log_facts::LogFacts;
use super::logs;

/// What the timelines of a job can prove.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coverage {
    /// They list all that each rank will issue, so unequal counts are a fault.
    pub(crate) lists_every_operation: bool,
    /// They tell which operations have finished.
    pub(crate) records_completion: bool,
    /// A rank may have none and be well, and a group may have members that they do not show.
    pub(crate) has_silent_ranks: bool,
}

impl Coverage {
    fn of(records: Option<RecordKind>) -> Self {
        Self {
            lists_every_operation: records == Some(RecordKind::Table),
            records_completion: records == Some(RecordKind::Dump),
            has_silent_ranks: records.is_none(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Job<'a> {
    pub(crate) coverage: Coverage,
    /// Sorted by rank, one per rank.
    pub(crate) timelines: Vec<Cow<'a, Timeline>>,
    /// Indexed by `SignatureId`.
    pub(crate) signatures: Vec<Signature>,
    /// Call sites such as `train.py:12 in step`, indexed by `SiteId`.
    pub(crate) sites: Vec<String>,
    pub(crate) problems: &'a [Problem],
    pub(crate) set_aside: &'a [SetAside],
    pub(crate) logged: LogFacts,
}

impl<'a> Job<'a> {
    pub(crate) fn of(run: &'a Run) -> Self {
        let (records, recorded) = match stalls_outside_operations(run) {
            true => (None, &[][..]),
            false => (run.records, &run.timelines[..]),
        };
        let coverage = Coverage::of(records);
        let mut timelines: Vec<_> = recorded.iter().map(Cow::Borrowed).collect();
        // A dry run's logs say nothing about the real one.
        let (from_logs, logged) = match coverage.lists_every_operation {
            true => Default::default(),
            false => logs::timelines(run, coverage.records_completion),
        };
        for mut timeline in from_logs {
            let has_dump = recorded.binary_search_by_key(&timeline.rank, |it| it.rank).is_ok();
            // Beside dumps, a log can show where a rank waits, but not that it issued nothing else.
            timeline.lacks_tail |= coverage.records_completion;
            if !coverage.records_completion || (!has_dump && !timeline.ops.is_empty()) {
                timelines.push(Cow::Owned(timeline));
            }
        }
        timelines.sort_by_key(|timeline| timeline.rank);
        let (problems, set_aside) = (&run.problems[..], &run.set_aside[..]);
        Self { problems, set_aside, logged, ..Self::new(coverage, timelines, &run.tables) }
    }

    /// `timelines` are sorted by rank.
    pub(crate) fn predicted(timelines: Vec<Timeline>, tables: &Tables) -> Self {
        let timelines = timelines.into_iter().map(Cow::Owned).collect();
        Self::new(Coverage::of(Some(RecordKind::Table)), timelines, tables)
    }

    fn new(coverage: Coverage, timelines: Vec<Cow<'a, Timeline>>, tables: &Tables) -> Self {
        let (signatures, sites) = (tables.signatures(), tables.sites());
        Self {
            coverage,
            timelines,
            signatures,
            sites,
            problems: &[],
            set_aside: &[],
            logged: LogFacts::default(),
        }
    }
}

/// ms-watch saw a stall with nothing unfinished in any recorder, so only the stacks can explain it.
fn stalls_outside_operations(run: &Run) -> bool {
    let is_stall = |what: &What| matches!(what, What::Observed(seen) if matches!(seen.concern, Concern::Stalled { .. }));
    run.timelines.iter().all(|timeline| timeline.ops.is_empty())
        && run.events().any(|(_, event)| is_stall(&event.what))
}
