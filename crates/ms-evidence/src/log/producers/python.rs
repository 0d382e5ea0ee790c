//! Python's tracebacks: with or without a prefix, interleaved, chained, indented, or boxed by rich.

use foldhash::HashMap;

use crate::Rank;
use crate::log::exception::{Origin, Raised, Symptom};
use crate::log::fields::{Fields, Groups, clipped, pattern};
use crate::log::prefix::Line;
use crate::log::recorder::{Producer, Recorder};
use crate::log::speaker::Speaker;
use crate::log::stack::Frame;

pub(super) const MARKERS: &[&str] = &[
    "Traceback",
    "Error",
    "Exception",
    "KeyboardInterrupt",
    "File \"",
    "above exception",
    "Python Call Stack",
    ".py: error: ",
    "+-+---",
];

pub(super) const SYMPTOMS: &[(&str, Symptom)] = &[
    ("killed by signal: Terminated", Symptom::Stopped),
    ("SystemExit", Symptom::Stopped),
    ("SIGTERMException", Symptom::Stopped),
    ("returned non-zero exit status", Symptom::Relayed),
    ("' died with <Signals.", Symptom::Relayed),
    ("]' died with", Symptom::Relayed),
    ("BrokenPipeError", Symptom::LostPeer),
    ("ConnectionResetError", Symptom::LostPeer),
];

/// A frame shows up to this many lines of source, and other ranks' lines come between.
const LINES_AFTER_FRAME: u32 = 16;
/// A recursion's middle says nothing more.
pub(super) const MAX_FRAMES: usize = 200;
const MAX_CHAIN: usize = 16;

#[derive(Default)]
pub(super) struct Tracebacks {
    open: HashMap<Speaker, Traceback>,
    lines_left: u32,
}

#[derive(Default)]
struct Traceback {
    frames: Vec<Frame>,
    /// Where its lines begin, after a logger's header or an indent.
    column: usize,
    link: Link,
    /// The interpreter has said that it changes nothing.
    is_ignored: bool,
    /// A distributed checkpoint has every rank repeat the tracebacks of those that failed.
    copy_of: Option<Rank>,
}

/// How a traceback belongs to the speaker's last exception.
#[derive(Clone, Copy, Default, PartialEq)]
enum Link {
    #[default]
    None,
    Follows,
    /// A DataLoader's worker, or MindSpore's data pipeline, raised it first, or it is the first of a group.
    Precedes,
}

impl Producer for Tracebacks {
    fn read(&mut self, line: &Line<'_>, out: &mut Recorder) {
        self.lines_left = self.lines_left.saturating_sub(1);
        if self.read_traceback(line) {
            (self.lines_left, out.is_taken) = (LINES_AFTER_FRAME, true);
        } else if pattern!(r"^[^ ]+\.py: error: ").is_match(line.text) {
            // argparse exits with no traceback.
            out.raise_without_traceback(line, true);
        } else if !self.read_exception(line, out) && self.is_source(line) {
            out.is_taken = true;
        }
    }

    fn is_following(&self) -> bool {
        self.lines_left > 0
    }
}

impl Tracebacks {
    fn of(&mut self, line: &Line<'_>) -> &mut Traceback {
        self.open.entry(line.speaker.clone()).or_default()
    }

    /// Returns whether the line is a heading or a frame.
    fn read_traceback(&mut self, line: &Line<'_>) -> bool {
        let text = line.text;
        if let Some((column, frame)) = frame(text) {
            let traceback = self.of(line);
            traceback.column = column;
            traceback.frames.truncate(MAX_FRAMES - 1);
            traceback.frames.push(frame);
        } else if let Some(column) = text.find("Traceback (most recent call last)") {
            let traceback = self.of(line);
            traceback.frames.clear();
            traceback.copy_of = text.rank("(RANK ").map(Rank::new);
            if text[..column].ends_with("Original ") {
                traceback.link = Link::Precedes;
            }
        } else if text.contains("During handling of the above exception")
            || text.contains("The above exception was the direct cause")
        {
            self.of(line).link = Link::Follows;
        } else if text.starts_with("- Python Call Stack")
            || text.contains("+-+---------------- 1 -")
        {
            self.of(line).link = Link::Precedes;
        } else if text.contains("Exception ignored ") || text.contains("Error in atexit.") {
            self.of(line).is_ignored = true;
        } else {
            return text.starts_with(['│', '╰']) && self.open.contains_key(&line.speaker);
        }
        true
    }

    fn is_source(&self, line: &Line<'_>) -> bool {
        let indented =
            |it: &Traceback| line.text.get(it.column..).is_some_and(|text| text.starts_with("  "));
        self.open.get(&line.speaker).is_some_and(|it| !it.frames.is_empty() && indented(it))
    }

    /// Returns whether the line is a traceback's last.
    fn read_exception(&mut self, line: &Line<'_>, out: &mut Recorder) -> bool {
        let open = self.open.get(&line.speaker).filter(|traceback| !traceback.frames.is_empty());
        let at_column = open.and_then(|traceback| line.text.get(traceback.column..));
        let is_exception = |text: &&str| names_exception(text, open.is_some());
        // A paste may have lost or gained an indent.
        let loose = Some(line.text.trim_start().trim_start_matches(['|', ' ']))
            .filter(|text| names_exception(text, false));
        let Some(text) = at_column.filter(is_exception).or(loose) else { return false };
        let Traceback { frames, link, is_ignored, copy_of, .. } =
            self.open.remove(&line.speaker).unwrap_or_default();
        if self.open.is_empty() {
            self.lines_left = 0;
        }
        // Clean-up at exit fails in healthy jobs too.
        if is_ignored || frames.iter().any(|frame| &*frame.function == "_run_finalizers") {
            out.is_taken = true;
            out.close_message();
            return true;
        }
        let outermost = frames.first().map(|frame| &*frame.function);
        let has_header = text.trim().len() < line.text.trim().len();
        let mark = line.speaker.rank.filter(|_| !has_header);
        // torch's hook for uncaught exceptions leaves a space after the rank.
        let is_uncaught = (mark.is_some() && line.prefixes().ends_with("]: "))
            || matches!(outermost, Some("<module>" | "_run_module_as_main" | "_wrap" | "wrapper"));
        let raised =
            Raised { line: line.number, text: clipped(text.trim_end(), 2000).to_owned(), frames };
        match (link != Link::None).then(|| out.last_exception(line)).flatten() {
            Some(earlier) => {
                earlier.is_uncaught |= is_uncaught;
                earlier.chain.truncate(MAX_CHAIN - 1);
                let group =
                    earlier.chain.iter().position(|it| it.class().ends_with("ExceptionGroup"));
                let at = match link {
                    Link::Precedes => group.unwrap_or(earlier.chain.len() - 1),
                    _ => earlier.chain.len(),
                };
                earlier.chain.insert(at, raised);
                out.is_notable = true;
            }
            None => {
                out.raise(line, Origin::Python, raised, is_uncaught);
                let Some(event) = out.log.events.last_mut() else { return true };
                if copy_of.is_some() {
                    event.speaker = Speaker { rank: copy_of, ..Speaker::default() };
                } else if mark.is_some() && line.prefixes().ends_with("]:") {
                    // With `--role rank`, torchrun's `--tee` puts the local rank there.
                    event.speaker.local_rank = event.speaker.rank.take().map(Rank::get);
                }
            }
        }
        true
    }
}

/// The frame, and the column at which its traceback's lines begin.
pub(super) fn frame(text: &str) -> Option<(usize, Frame)> {
    if let Some((before, rest)) = text.split_once("File \"") {
        let (file, rest) = rest.split_once("\", line ")?;
        let (line, function) = rest.split_once(" in ").unwrap_or((rest, ""));
        let line = line.trim_end_matches([',', ' ']).parse().ok()?;
        let frame = Frame { file: file.into(), line, function: function.trim().into() };
        return Some((before.len().saturating_sub(2), frame));
    }
    let boxed = text
        .starts_with('│')
        .then(|| pattern!(r"^│ ([^ ]+\.py):(\d+) in ([^ ]+)").captures(text))??;
    Some((0, Frame { file: boxed[1].into(), line: boxed.parsed(2)?, function: boxed[3].into() }))
}

/// After frames any class will do; elsewhere its name must say that it is an exception.
fn names_exception(text: &str, follows_frames: bool) -> bool {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.');
    let (name, rest) =
        text.trim_end().split_at(end.unwrap_or(text.len()).min(text.trim_end().len()));
    let class = name.rsplit('.').next().unwrap_or_default();
    let is_capital = class.starts_with(|c: char| c.is_ascii_uppercase());
    let says_so =
        ["Error", "Exception", "KeyboardInterrupt"].iter().any(|end| class.ends_with(end));
    let is_class = (is_capital && class.contains(|c: char| c.is_ascii_lowercase()))
        || (name.contains('.') && !class.is_empty());
    let has_message = rest.starts_with(": ")
        || rest == ":"
        || (says_so && pattern!(r"^\(\w+\): ").is_match(rest));
    match follows_frames {
        true => {
            is_class
                && !class.ends_with("Warning")
                && (has_message || rest.is_empty())
                && (says_so
                    || name.contains('.')
                    || class[1..].contains(|c: char| c.is_ascii_uppercase()))
        }
        false => {
            is_capital
                && says_so
                && name != "Error"
                && (has_message || class == "KeyboardInterrupt" || class == "MemoryError")
        }
    }
}
