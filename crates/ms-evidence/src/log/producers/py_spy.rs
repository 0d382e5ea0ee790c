//! `py-spy dump`, of which the main thread counts.

use crate::log::event::What;
use crate::log::fields::{Fields, Groups, pattern};
use crate::log::prefix::Line;
use crate::log::recorder::{Producer, Recorder};
use crate::log::speaker::Speaker;
use crate::log::stack::Frame;

pub(super) const MARKERS: &[&str] = &["Process ", "MainThread\""];
/// The heading, and then arguments and locals between two frames.
const LINES_TO_NEXT_FRAME: u32 = 40;

#[derive(Default)]
pub(super) struct Dump {
    pid: Option<u32>,
    /// The main thread's event.
    stack: Option<usize>,
    lines_left: u32,
}

impl Producer for Dump {
    fn read(&mut self, line: &Line<'_>, out: &mut Recorder) {
        let text = line.text.trim();
        self.lines_left = self.lines_left.saturating_sub(1);
        if pattern!(r"^Process \d+: ").is_match(text) {
            (self.pid, self.lines_left) = (text.number("Process "), 0);
        } else if text.starts_with("Thread ") && text.ends_with("\"MainThread\"") {
            (self.stack, self.lines_left) = (Some(out.log.events.len()), LINES_TO_NEXT_FRAME);
            let pid = self.pid.take().or_else(|| text.number("Thread "));
            out.push_about(Speaker { pid, ..Speaker::default() }, line, What::Stack(Vec::new()));
        } else if text.starts_with("Thread ") {
            self.lines_left = 0;
        } else if let Some(found) = pattern!(r"^([^ ]+) \((.+):(\d+)\)$").captures(text)
            && let Some(event) =
                self.stack.filter(|_| self.is_following()).and_then(|at| out.log.events.get_mut(at))
            && let What::Stack(frames) = &mut event.what
            && frames.len() < super::python::MAX_FRAMES
        {
            frames.insert(
                0,
                Frame {
                    file: found[2].into(),
                    line: found.parsed(3).unwrap_or(0),
                    function: found[1].into(),
                },
            );
            (self.lines_left, out.is_taken) = (LINES_TO_NEXT_FRAME, true);
        }
    }

    fn is_following(&self) -> bool {
        self.lines_left > 0
    }
}
