//! ms-watch, whose lines `observation` writes.

use crate::Rank;
use crate::log::event::{Exit, Launcher, Status, What};
use crate::log::fields::{Fields, Groups, pattern};
use crate::log::observation::{BETWEEN_FRAMES, Concern, Observation, PREFIX, ThreadState, WaitsIn};
use crate::log::prefix::Line;
use crate::log::recorder::{Producer, Recorder};
use crate::log::speaker::Speaker;
use crate::log::stack::Frame;

pub(super) const MARKERS: &[&str] = &["ms-watch"];

#[derive(Default)]
pub(super) struct Watch {
    /// The events that a later line may take back.
    observations: Vec<usize>,
}

impl Producer for Watch {
    fn read(&mut self, line: &Line<'_>, out: &mut Recorder) {
        let Some(text) = line.text.after(PREFIX) else { return };
        let (fields, stack) = text.split_once(" stack=").unwrap_or((text.trim_end(), ""));
        let value = |key| fields.after(key)?.split(' ').next();
        let Some(host) = value(" host=") else { return };
        let (rank, pid) = (fields.rank(" rank=").map(Rank::new), fields.number(" pid="));
        let about = Speaker { rank, pid, host: Some(host.into()), ..Speaker::default() };
        let stalled = fields.number(" stalled=").map(|seconds| Concern::Stalled { seconds });
        let what = if let Some(concern) =
            stalled.or(fields.number(" slow=").map(|percent| Concern::Slow { percent }))
        {
            fields.rank(" world=").inspect(|&size| out.push(line, What::WorldSize(size)));
            let state = ThreadState::NAMES.iter().find(|it| Some(it.1) == value(" state="));
            let waits_in = value(" in=").map(|name| match name {
                "nothing" => WaitsIn::Nothing,
                name => WaitsIn::Operation(name.to_owned()),
            });
            self.observations.push(out.log.events.len());
            let (state, frames) = (state.map_or(ThreadState::Waiting, |it| it.0), frames(stack));
            What::Observed(Box::new(Observation { concern, state, waits_in, frames }))
        } else if let Some(code) = fields.number(" ended=") {
            let (status, launcher) = (Status::of(code), Launcher::Shell);
            let exit = Exit { status, launcher, was_stopped: false, is_in_summary: false };
            // It is the command's end, which is no one rank's.
            return out.push(line, if code == 0 { What::Finished } else { What::Exit(exit) });
        } else if fields.ends_with(" ended first") {
            What::EndedFirst
        } else if fields.ends_with(" fell silent") {
            What::Scheduler { job: None }
        } else if fields.ends_with(" moved") {
            for at in self.observations.drain(..) {
                out.log.events.get_mut(at).into_iter().for_each(|event| event.what = What::Alive);
            }
            What::Progress
        } else {
            return;
        };
        out.push_about(about, line, what);
    }
}

fn frames(stack: &str) -> Vec<Frame> {
    let frame = |text: &str| {
        let found = pattern!(r"^([^ ]+) \((.+):(\d+)\)$").captures(text.trim())?;
        Some(Frame { file: found[2].into(), line: found.parsed(3)?, function: found[1].into() })
    };
    stack.split(BETWEEN_FRAMES).filter_map(frame).collect()
}
