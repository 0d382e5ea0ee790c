//! Several back ends behind one interface, each shielded from the others' failures.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use crate::{AnalyseOptions, BackendError, Cycle, Failure, Metadata, ProfilerInterface};

/// What failures outside any back end are booked under.
const PROFILER: &str = "profiler";

struct Member {
    backend: Box<dyn ProfilerInterface>,
    /// Whether its `init` and `start` succeeded in this cycle.
    working: bool,
}

/// Tells the `on_trace_ready` callback of a failure that is already collected.
#[derive(Debug, thiserror::Error)]
#[error("a back end could not write its files")]
struct Collected;

/// Collects the members' failures for [`Backends::take_failures`].
pub(crate) struct Backends {
    members: Vec<Member>,
    cycle: Option<Cycle>,
    /// Outlives `clear`, which comes before `delete_dir`.
    deletable: Option<PathBuf>,
    failures: Vec<Failure>,
}

impl Backends {
    pub(crate) fn new(backends: Vec<Box<dyn ProfilerInterface>>) -> Self {
        let members =
            backends.into_iter().map(|backend| Member { backend, working: false }).collect();
        Self { members, cycle: None, deletable: None, failures: Vec::new() }
    }

    pub(crate) fn take_failures(&mut self) -> Vec<Failure> {
        std::mem::take(&mut self.failures)
    }

    pub(crate) fn note(&mut self, call: &'static str, outcome: Result<(), BackendError>) {
        if let Err(cause) = outcome
            && !cause.is::<Collected>()
        {
            self.failures.push(Failure { backend: PROFILER.into(), call, cause });
        }
    }

    /// Keeps a later `delete_dir` from reaching the previous cycle's folder.
    pub(crate) fn forget_folder(&mut self) {
        self.deletable = None;
    }

    pub(crate) fn set_metadata(&mut self, metadata: &Metadata) {
        if let Some(cycle) = &mut self.cycle {
            cycle.metadata.clone_from(metadata);
        }
    }

    /// Calls the members, and collects their failures.
    fn each(
        &mut self,
        call: &'static str,
        audience: Audience,
        mut run: impl FnMut(&mut dyn ProfilerInterface) -> Result<(), BackendError>,
    ) {
        let is_called = |member: &&mut Member| member.working || audience == Audience::All;
        for member in self.members.iter_mut().filter(is_called) {
            if let Err(cause) = guarded(|| run(&mut *member.backend)) {
                member.working &= audience != Audience::Survivors;
                let backend = member.backend.name().to_owned();
                self.failures.push(Failure { backend, call, cause });
            }
        }
    }

    fn mark_step(&mut self, call: &'static str, mark: impl Fn(&mut dyn ProfilerInterface)) {
        self.each(call, Audience::All, |backend| {
            mark(backend);
            Ok(())
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    All,
    Working,
    /// The working members, and one that fails is out for the rest of the cycle.
    Survivors,
}

/// Turns a panic into an error.
pub(crate) fn guarded(run: impl FnOnce() -> Result<(), BackendError>) -> Result<(), BackendError> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(format!("panicked: {text}").into())
    })
}

impl ProfilerInterface for Backends {
    fn name(&self) -> &str {
        PROFILER
    }

    fn init(&mut self, cycle: &Cycle) -> Result<(), BackendError> {
        self.cycle = Some(cycle.clone());
        self.deletable = Some(cycle.folder.path().to_owned());
        self.members.iter_mut().for_each(|member| member.working = true);
        self.each("init", Audience::Survivors, |backend| backend.init(cycle));
        Ok(())
    }

    fn start(&mut self) -> Result<(), BackendError> {
        self.each("start", Audience::Survivors, |backend| backend.start());
        Ok(())
    }

    fn stop(&mut self) -> Result<(), BackendError> {
        self.each("stop", Audience::Working, |backend| backend.stop());
        Ok(())
    }

    fn analyse(&mut self, options: &AnalyseOptions) -> Result<(), BackendError> {
        let known = self.failures.len();
        self.each("analyse", Audience::Working, |backend| backend.analyse(options));
        if self.failures.len() > known { Err(Collected.into()) } else { Ok(()) }
    }

    fn finalize(&mut self) -> Result<(), BackendError> {
        self.each("finalize", Audience::Working, |backend| backend.finalize());
        match &self.cycle {
            Some(cycle) if !cycle.metadata.is_empty() => {
                Ok(cycle.metadata.write(cycle.folder.metadata())?)
            }
            _ => Ok(()),
        }
    }

    fn clear(&mut self) -> Result<(), BackendError> {
        self.members.iter_mut().for_each(|member| member.working = false);
        if self.cycle.take().is_some() {
            self.each("clear", Audience::All, |backend| backend.clear());
        }
        Ok(())
    }

    fn delete_dir(&mut self) -> Result<(), BackendError> {
        let Some(folder) = self.deletable.take() else { return Ok(()) };
        self.each("delete_dir", Audience::All, |backend| backend.delete_dir());
        fs::remove_dir_all(&folder)
            .map_err(|cause| format!("cannot remove {}: {cause}", folder.display()).into())
    }

    fn begin_step(&mut self, step: u64) {
        self.mark_step("begin_step", |backend| backend.begin_step(step));
    }

    fn end_step(&mut self, step: u64) {
        self.mark_step("end_step", |backend| backend.end_step(step));
    }

    fn is_empty(&self) -> bool {
        self.members.iter().all(|member| member.backend.is_empty())
    }

    fn cycle(&self) -> Option<&Cycle> {
        self.cycle.as_ref()
    }
}
