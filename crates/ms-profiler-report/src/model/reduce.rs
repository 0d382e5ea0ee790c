//! From events to the figures of each step.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ms_profiler_io::table::{OperatorTimes, StepTimes};

use super::{Interval, Profile, Role, Step, Timeline, Totals, Union, add_times};
use crate::{Nanos, Source};

/// The vendor's files round one moment differently, which must not put a sliver in another step.
const ROUNDING: Nanos = Nanos::new(100);

/// When each step begins, sorted. What comes before the first belongs to it.
struct Boundaries(Vec<(Nanos, u64)>);

impl Boundaries {
    /// A step begins with the first event that it is known to have launched, or else with its span.
    fn of(timeline: &Timeline) -> Self {
        let mut starts = BTreeMap::new();
        for (time, step) in timeline.events().filter_map(|(time, step)| Some((time, step?))) {
            starts
                .entry(step)
                .and_modify(|start: &mut Nanos| *start = time.start.min(*start))
                .or_insert(time.start);
        }
        for &(start, step) in &timeline.step_starts {
            starts.entry(step).or_insert(start);
        }
        let mut sorted: Vec<_> = starts.into_iter().map(|(step, start)| (start, step)).collect();
        sorted.sort();
        Self(sorted)
    }

    fn place(&self, time: Nanos) -> usize {
        self.0.partition_point(|(start, _)| *start <= time).saturating_sub(1)
    }

    fn step_at(&self, time: Nanos) -> u64 {
        self.0.get(self.place(time)).map_or(0, |(_, step)| *step)
    }

    fn split(&self, mut rest: Interval, mut take: impl FnMut(u64, Interval)) {
        while let Some(&(next, _)) = self.0.get(self.place(rest.start + ROUNDING) + 1)
            && next + ROUNDING < rest.end
        {
            take(self.step_at(rest.start + ROUNDING), Interval { start: rest.start, end: next });
            rest.start = next;
        }
        take(self.step_at(rest.start + ROUNDING), rest);
    }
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
        let (mut previous, mut all_busy) = (None::<(u64, Nanos)>, Vec::new());
        let host_starts: HashMap<u64, Nanos> =
            self.step_starts.iter().map(|&(start, step)| (step, start)).collect();
        for (number, events) in self.by_step() {
            let computing: Union = events.computing.into_iter().collect();
            let communication: Union =
                events.calls.iter().map(|&call| self.calls[call].time).collect();
            let either: Union = computing.parts().chain(communication.parts()).collect();
            let busy: Union = either.parts().chain(events.copies).collect();
            all_busy.extend(busy.parts());
            let Some(extent) = either.extent() else { continue };

            let mut times = StepTimes::default();
            for &call in &events.calls {
                let call = &mut self.calls[call];
                // A host thread inside a span may only be waiting for this very call.
                if !self.on_host {
                    call.exposed = computing.outside(call.time).map(Interval::length).sum();
                }
                if call.role == Role::Receive {
                    times.bubble += call.time.length();
                }
            }
            times.step = Some(number);
            times.computing = computing.length();
            times.communication = communication.length();
            times.exposed_communication = either.length() - times.computing;
            times.overlapped = times.communication - times.exposed_communication;
            times.free = extent.length() - either.length();
            times.stage = extent.length() - times.bubble;
            times.exposed_without_receive =
                (times.exposed_communication - times.bubble).max(Nanos::ZERO);
            times.preparing = host_starts.get(&number).map(|&start| extent.start - start);
            let pause = previous
                .replace((number, extent.end))
                .filter(|(before, _)| before + 1 == number)
                .map(|(_, end)| (extent.start - end).max(Nanos::ZERO));
            profile.steps.push(Step {
                number,
                times,
                source,
                complete,
                pause,
                totals: totals(&busy),
            });
        }
        profile.totals = totals(&all_busy.into_iter().collect());
        self.sum_operators(&mut profile);
        self.calls.shrink_to_fit();
        profile.calls = self.calls;
        profile
    }

    fn by_step(&mut self) -> BTreeMap<u64, StepEvents> {
        let boundaries = Boundaries::of(self);
        let step_of = |time: Interval, step: Option<u64>| {
            step.unwrap_or_else(|| boundaries.step_at(time.start))
        };
        let mut steps = BTreeMap::<u64, StepEvents>::new();
        let mut computes = |step, time| steps.entry(step).or_default().computing.push(time);
        match self.computing.take() {
            Some(intervals) => {
                intervals.into_iter().for_each(|time| boundaries.split(time, &mut computes))
            }
            None => {
                self.runs.iter().for_each(|run| computes(step_of(run.time, run.step), run.time))
            }
        }
        for &(time, step) in &self.copies {
            steps.entry(step_of(time, step)).or_default().copies.push(time);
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

fn totals(busy: &Union) -> Option<Totals> {
    let span = busy.extent()?.length();
    Some(Totals { span, idle: span - busy.length() })
}
