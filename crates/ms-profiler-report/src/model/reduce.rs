//! From events to the figures of each step.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ms_profiler_io::table::{OperatorTimes, StepTimes};

use super::{
    Interval, Profile, Role, Step, StepStart, StepStarts, Timeline, Totals, Union, add_times,
};
use crate::{Nanos, Source};

/// The vendor's files round one moment differently, which must not put a sliver in another step.
const ROUNDING: Nanos = Nanos::new(100);

/// A step begins with the first event that it is known to have launched, or else with its span.
fn boundaries(timeline: &Timeline) -> StepStarts {
    let mut starts = BTreeMap::<u64, Nanos>::new();
    for work in timeline.work() {
        if let Some(step) = work.step {
            let start = starts.entry(step).or_insert(work.time.start);
            *start = work.time.start.min(*start);
        }
    }
    for StepStart { time, step } in timeline.step_starts.iter() {
        starts.entry(step).or_insert(time);
    }
    starts.into_iter().map(|(step, time)| StepStart { time, step }).collect()
}

/// Hands each step its piece of an interval.
fn split(boundaries: &StepStarts, mut rest: Interval, mut take: impl FnMut(u64, Interval)) {
    let step_at = |time| boundaries.step_at(time + ROUNDING).unwrap_or(0);
    while let Some(next) = boundaries.next_after(rest.start + ROUNDING)
        && next + ROUNDING < rest.end
    {
        take(step_at(rest.start), Interval { start: rest.start, end: next });
        rest.start = next;
    }
    take(step_at(rest.start), rest);
}

#[derive(Default)]
struct StepEvents {
    computing: Vec<Interval>,
    copies: Vec<Interval>,
    /// Places in the timeline's calls.
    calls: Vec<usize>,
}

impl Timeline {
    pub(crate) fn reduce(mut self, source: Source, complete: bool) -> Profile {
        self.calls.sort_by_key(|call| call.time);
        let mut profile = Profile { on_host: self.on_host, ..Profile::default() };
        let (mut all_busy, mut previous_end) = (Vec::new(), Nanos::ZERO);
        let host_starts: HashMap<u64, Nanos> =
            self.step_starts.iter().map(|start| (start.step, start.time)).collect();
        for (number, events) in self.by_step() {
            let computing: Union = events.computing.into_iter().collect();
            let communication: Union =
                events.calls.iter().map(|&call| self.calls[call].time).collect();
            let either: Union = computing.parts().chain(communication.parts()).collect();
            let busy: Union = either.parts().chain(events.copies).collect();
            all_busy.extend(busy.parts());
            let Some(extent) = either.extent() else { continue };

            self.mark_exposed(&events.calls, &computing);
            let bubble = self.time_in_receives(&events.calls);
            let mut times = step_times(&computing, &communication, &either, bubble);
            times.step = Some(number);
            times.preparing = host_starts.get(&number).map(|&start| extent.start - start);
            let follows = profile.steps.last().is_some_and(|before| before.number + 1 == number);
            let pause = follows.then(|| (extent.start - previous_end).max(Nanos::ZERO));
            previous_end = extent.end;
            let totals = totals(&busy);
            profile.steps.push(Step { number, times, source, complete, pause, totals });
        }
        profile.totals = totals(&all_busy.into_iter().collect());
        self.sum_operators(&mut profile);
        self.calls.shrink_to_fit();
        profile.calls = self.calls;
        profile
    }

    fn mark_exposed(&mut self, calls: &[usize], computing: &Union) {
        // A host thread inside a span may only be waiting for this very call.
        if self.on_host {
            return;
        }
        for &place in calls {
            let call = &mut self.calls[place];
            call.exposed = computing.outside(call.time).map(Interval::length).sum();
        }
    }

    fn time_in_receives(&self, calls: &[usize]) -> Nanos {
        let calls = calls.iter().map(|&place| &self.calls[place]);
        calls.filter(|call| call.role == Role::Receive).map(|call| call.time.length()).sum()
    }

    fn by_step(&mut self) -> BTreeMap<u64, StepEvents> {
        let boundaries = boundaries(self);
        let step_of = |time: Interval, step: Option<u64>| {
            step.or_else(|| boundaries.step_at(time.start)).unwrap_or(0)
        };
        let mut steps = BTreeMap::<u64, StepEvents>::new();
        let mut computes = |step, time| steps.entry(step).or_default().computing.push(time);
        match self.computing.take() {
            Some(intervals) => {
                intervals.into_iter().for_each(|time| split(&boundaries, time, &mut computes))
            }
            None => {
                self.runs.iter().for_each(|run| computes(step_of(run.time, run.step), run.time))
            }
        }
        for copy in &self.copies {
            steps.entry(step_of(copy.time, copy.step)).or_default().copies.push(copy.time);
        }
        for (place, call) in self.calls.iter_mut().enumerate() {
            let step = *call.step.insert(step_of(call.time, call.step));
            steps.entry(step).or_default().calls.push(place);
        }
        steps
    }

    fn sum_operators(&self, profile: &mut Profile) {
        let mut sums = HashMap::<_, OperatorTimes>::default();
        let mut one = OperatorTimes::default();
        for run in &self.runs {
            (one.count, one.total, one.min, one.max) = (1, run.own, run.own, run.own);
            add_times(sums.entry((run.op_type, run.core)).or_default(), &one);
        }
        for ((op_type, core), mut sum) in sums {
            sum.op_type = self.names.text(op_type).to_string();
            sum.core = core.map(|core| self.names.text(core).to_string());
            profile.add_operator(&sum);
        }
    }
}

/// `either` is the union of the other two.
fn step_times(
    computing: &Union,
    communication: &Union,
    either: &Union,
    bubble: Nanos,
) -> StepTimes {
    let extent = either.extent().map_or(Nanos::ZERO, Interval::length);
    let mut times = StepTimes::default();
    times.computing = computing.length();
    times.communication = communication.length();
    times.exposed_communication = either.length() - times.computing;
    times.overlapped = times.communication - times.exposed_communication;
    times.free = extent - either.length();
    times.bubble = bubble;
    times.stage = extent - bubble;
    times.exposed_without_receive = (times.exposed_communication - bubble).max(Nanos::ZERO);
    times
}

fn totals(busy: &Union) -> Option<Totals> {
    let span = busy.extent()?.length();
    Some(Totals { span, idle: span - busy.length() })
}
