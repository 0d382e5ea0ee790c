//! What a Python stack says of its process. Frames are outermost first.

use std::fmt;

use crate::operations::Family;

const BACKWARD: &str = "a collective of the backward pass";
const EARLIER: &str = "an earlier collective";
/// A loop that polls has room for a check, a deadline and a pause.
const LINES_OF_A_POLL: u32 = 8;

/// A frame of a Python stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The source file.
    pub file: Box<str>,
    /// The line in it.
    pub line: u32,
    /// The function.
    pub function: Box<str>,
}

impl Frame {
    /// The innermost frame that is not in Python itself or an installed package.
    pub fn users_own(frames: &[Self]) -> Option<&Self> {
        frames.iter().rfind(|frame| !frame.is_library())
    }

    /// The operation that a stack is in, if it is in one.
    pub fn operation(frames: &[Self]) -> Option<&str> {
        let is_api = |frame: &&Self| {
            ["distributed_c10d.py", "communication/comm_func.py", "mint/distributed/"]
                .iter()
                .any(|file| frame.file.contains(file))
        };
        let in_api = frames
            .iter()
            .rev()
            .filter(is_api)
            .find(|frame| Family::of(&frame.function) != Family::Other);
        let innermost = frames.last()?;
        let is_backward = ["_engine_run_backward", "backward"].contains(&innermost.name())
            && innermost.file.contains("autograd");
        // MindSpore issues a collective at once, and waits where its result is read.
        let awaits_result = innermost.file.contains("mindspore/")
            && ["asnumpy", "_sync", "synchronize", "item", "tolist"].contains(&innermost.name());
        in_api
            .or(Some(innermost).filter(is_api))
            .map(|frame| &*frame.function)
            .or(is_backward.then_some(BACKWARD))
            .or(awaits_result.then_some(EARLIER))
    }

    /// What is left of two stacks from the first frame in which they differ. A line that polls
    /// calls other functions now and then, so more frames alone are no difference.
    pub fn fork<'a>(one: &'a [Self], other: &'a [Self]) -> Option<[&'a [Self]; 2]> {
        let depth = one.iter().zip(other).position(|(a, b)| a != b)?;
        Some([&one[depth..], &other[depth..]])
    }

    /// Whether two stacks differ as those of a loop that polls do: they are at near lines of one
    /// function, and one of them calls no further Python.
    pub fn share_a_short_loop(one: &[Self], other: &[Self]) -> bool {
        Self::fork(one, other).is_some_and(|[one, other]| {
            one[0].is_in_function_of(&other[0])
                && one[0].line.abs_diff(other[0].line) < LINES_OF_A_POLL
                && one.len().min(other.len()) == 1
        })
    }

    /// Whether the two differ in their line at most.
    pub fn is_in_function_of(&self, other: &Self) -> bool {
        (&self.file, &self.function) == (&other.file, &other.function)
    }

    /// Without the class, which py-spy gives from Python 3.11 on.
    fn name(&self) -> &str {
        self.function.rsplit('.').next().unwrap_or_default()
    }

    fn is_library(&self) -> bool {
        const FOLDERS: [&str; 4] = ["site-packages/", "dist-packages/", "/lib/python", "/bin/"];
        // py-spy shortens a path to what follows the package's parent.
        const STARTS: [&str; 12] = [
            "<",
            "runpy.py",
            "torch/",
            "torch_npu/",
            "mindspore/",
            "multiprocessing/",
            "concurrent/",
            "queue.py",
            "selectors.py",
            "threading.py",
            "socket.py",
            "subprocess.py",
        ];
        FOLDERS.iter().any(|folder| self.file.contains(folder))
            || STARTS.iter().any(|start| self.file.starts_with(start))
    }
}

/// `train.py:12 in step`
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} in {}", self.file, self.line, self.function)
    }
}
