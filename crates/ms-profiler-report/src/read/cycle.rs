//! One rank folder or trace file, from whichever of its files are there.

use std::path::Path;

use ms_profiler_io::table::{Kernel, OperatorTimes, Rows, StepTimes};
use ms_profiler_io::{ErrorKind, Metadata, ProfilerInfo, RankFolder};

use super::trace::{self, Trace};
use super::{communication, kernels, naming};
use crate::model::{Origin, Profile, Step, Timeline};
use crate::{Gap, GapCode, Nanos, Rank, Source};

/// A kernel table with less than this share of what another file shows is an excerpt.
const WHOLE: f64 = 0.95;

pub(super) struct Cycle {
    pub(super) rank: Option<Rank>,
    pub(super) profile: Profile,
    pub(super) origin: Origin,
    /// Whether the profile numbers its steps.
    pub(super) numbered: bool,
    pub(super) gaps: Vec<Gap>,
}

impl Cycle {
    fn new(path: &Path, folder: Option<&RankFolder>) -> Self {
        let origin = Origin {
            path: path.to_owned(),
            folder: folder.cloned(),
            trace: None,
            base: Nanos::ZERO,
            start: None,
        };
        Self { rank: None, profile: Profile::default(), origin, numbered: true, gaps: Vec::new() }
    }

    /// `None` for other JSON that lay in a folder and was not asked for by name.
    pub(super) fn of_trace(path: &Path, named: bool) -> Option<Self> {
        let trace = trace::read(path, Nanos::ZERO);
        let foreign = match &trace.fault {
            // An empty file may be where this very report is being redirected.
            Some(fault) => {
                fault.kind() == ErrorKind::WrongFormat
                    || (path.metadata().is_ok_and(|file| file.len() == 0)
                        && naming::rank_in(path).is_none())
            }
            None => trace.timeline.is_empty() && trace.rank.is_none(),
        };
        if foreign && !named {
            tracing::debug!(path = %path.display(), "passed over, as it is no trace");
            return None;
        }
        let mut cycle = Self::new(path, None);
        cycle.rank = trace.rank.or_else(|| naming::rank_in(path));
        let (world_size, (timeline, whole)) = (trace.world_size, cycle.note_trace(path, trace));
        cycle.reduce(timeline, Source::Trace, whole);
        cycle.profile.world_size = world_size;
        Some(cycle)
    }

    pub(super) fn of_folder(folder: &RankFolder) -> Self {
        let mut cycle = Self::new(folder.path(), Some(folder));
        let (info_path, rank_in_name) = folder.find_info().unzip();
        let info = info_path.and_then(|path| cycle.note(ProfilerInfo::read(&path)));
        let base = info.as_ref().and_then(ProfilerInfo::start_time).unwrap_or_default();
        let dropped = info.as_ref().and_then(ProfilerInfo::dropped_events).unwrap_or(0);
        if dropped > 0 {
            cycle.add_gap(
                GapCode::DroppedEvents,
                &format!("the recorder dropped {dropped} events; raise its memory cap"),
            );
        }
        cycle.read_events(folder, base, dropped == 0);
        cycle.fall_back_on_tables(folder);
        let lacks_calls = cycle.profile.calls.is_empty()
            || cycle
                .profile
                .steps
                .iter()
                .any(|step| !step.complete || step.source == Source::StepTable);
        communication::read(folder, &mut cycle.gaps).add_to(&mut cycle.profile, lacks_calls);
        cycle.numbered |= cycle.profile.calls.iter().any(|call| call.step != Some(0));
        cycle.rank = rank_in_name.flatten().or(info.and_then(|info| info.rank())).or(cycle.rank);
        cycle.read_metadata(folder);
        cycle.rank =
            cycle.rank.or_else(|| cpu_file_rank(folder)).or_else(|| naming::rank_in(folder.path()));
        cycle
    }

    /// The kernel table has each kernel's step and type. The trace has the host's step spans, and
    /// the vendor's exact Computing lane.
    fn read_events(&mut self, folder: &RankFolder, base: Nanos, nothing_dropped: bool) {
        let trace = folder.find_output(ms_profiler_io::trace::FILE_NAME).map(|path| {
            let trace = trace::read(&path, base);
            self.rank = trace.rank;
            self.note_trace(&path, trace)
        });
        let table = folder.find_output(Kernel::FILE_NAME).map(|path| {
            let (timeline, fault) = kernels::read(&path);
            self.gaps.extend(fault.as_ref().map(Gap::of_file));
            (timeline, fault.is_none())
        });
        match (trace, table.filter(|(timeline, _)| !timeline.is_empty())) {
            (Some((trace, trace_whole)), Some((mut table, table_whole))) => {
                let trace_serves = trace_whole && !trace.on_host;
                if trace_serves
                    && (!table_whole || (table.runs.len() as f64) < trace.runs.len() as f64 * WHOLE)
                {
                    return self.reduce(trace, Source::Trace, true);
                }
                table.step_starts = trace.step_starts;
                table.copies = trace.copies;
                table.computing = trace.computing.filter(|_| trace_serves);
                let source =
                    if table.computing.is_some() { Source::Trace } else { Source::KernelTable };
                self.reduce(table, source, table_whole);
            }
            (Some((trace, whole)), None) => {
                self.reduce(trace, Source::Trace, whole && nothing_dropped)
            }
            (None, Some((table, whole))) => self.reduce(table, Source::KernelTable, whole),
            (None, None) => self.numbered = false,
        }
    }

    fn fall_back_on_tables(&mut self, folder: &RankFolder) {
        let lacking =
            self.profile.steps.is_empty() || self.profile.steps.iter().any(|step| !step.complete);
        let may_be_excerpt =
            self.profile.steps.iter().any(|step| step.source == Source::KernelTable);
        if !lacking && !may_be_excerpt {
            return;
        }
        let rows = self.rows(folder, StepTimes::FILE_NAME, StepTimes::read);
        let theirs: Nanos = rows.iter().map(|row| row.computing).sum();
        let ours: f64 = self.profile.steps.iter().map(Step::computing).sum();
        if !rows.is_empty() && (lacking || ours < theirs.get() as f64 * WHOLE) {
            let cause = if lacking {
                "there is no whole trace or kernel table"
            } else {
                "the kernel table is only an excerpt"
            };
            let message = format!("{cause}, so the step figures are the vendor's");
            self.gaps.push(Gap::new(GapCode::VendorFigures, message));
            self.numbered = rows.iter().any(|row| row.step.is_some());
            let step = |times: StepTimes| Step {
                number: times.step.unwrap_or(0),
                times,
                source: Source::StepTable,
                complete: true,
                pause: None,
                totals: None,
            };
            let mut steps: Vec<Step> = rows.into_iter().map(step).collect();
            steps.sort_by_key(|step| step.number);
            steps.dedup_by_key(|step| step.number);
            self.profile = Profile {
                steps,
                calls: std::mem::take(&mut self.profile.calls),
                ..Profile::default()
            };
        }
        if self.profile.operators.is_empty() {
            let operators = self.rows(folder, OperatorTimes::FILE_NAME, OperatorTimes::read);
            operators.iter().for_each(|times| self.profile.add_operator(times));
        }
    }

    fn read_metadata(&mut self, folder: &RankFolder) -> Option<()> {
        let path = Some(folder.metadata()).filter(|path| path.is_file())?;
        let metadata = self.note(Metadata::read(&path))?;
        let args = self.note(metadata.distributed_args()).unwrap_or_default();
        let groups = self.note(metadata.groups()).unwrap_or_default();
        self.rank = self.rank.or(args.rank);
        let highest = groups.values().flat_map(|group| &group.global_ranks).max();
        self.profile.world_size =
            args.world_size.or(highest.map(|rank| rank.get().saturating_add(1)));
        let rank = self.rank?;
        let is_pipeline =
            |name: &str| name == "pp" || name.starts_with("pp-") || name.starts_with("pipe");
        let pipeline = groups.values().find(|group| is_pipeline(&group.group_name));
        let place =
            pipeline.and_then(|group| group.global_ranks.iter().position(|member| *member == rank));
        // Megatron and MindSpore both give each stage a block of consecutive ranks.
        let block = || {
            rank.get()
                .checked_div(args.world_size?.checked_div(args.pipeline_model_parallel_size?)?)
        };
        self.profile.stage = place.map(|place| place as u32).or_else(block);
        Some(())
    }

    fn note_trace(&mut self, path: &Path, trace: Trace) -> (Timeline, bool) {
        (self.origin.trace, self.origin.base) = (Some(path.to_owned()), trace.base);
        self.gaps.extend(trace.fault.as_ref().map(Gap::of_file));
        if trace.untimed > 0 {
            let spans = crate::words::count(trace.untimed, "span");
            self.add_gap(
                GapCode::DamagedFile,
                &format!("{spans} without a readable `ts` or `dur` left out"),
            );
        }
        (trace.timeline, trace.fault.is_none())
    }

    fn reduce(&mut self, timeline: Timeline, source: Source, complete: bool) {
        (self.numbered, self.origin.start) = (timeline.has_steps(), timeline.start());
        self.profile = timeline.reduce(source, complete);
    }

    fn rows<T>(
        &mut self,
        folder: &RankFolder,
        name: &str,
        read: fn(&Path) -> ms_profiler_io::Result<Rows<T>>,
    ) -> Vec<T> {
        let rows = folder.find_output(name).and_then(|path| self.note(read(&path)));
        rows.into_iter().flatten().filter_map(|row| self.note(row)).collect()
    }

    fn note<T>(&mut self, outcome: ms_profiler_io::Result<T>) -> Option<T> {
        outcome.map_err(|error| self.gaps.push(Gap::of_file(&error))).ok()
    }

    pub(super) fn add_gap(&mut self, code: GapCode, what: &str) {
        self.gaps.push(Gap::new(code, format!("{}: {what}", self.origin.path.display())));
    }
}

/// MindSpore on a CPU writes no info file, but ends its raw files' names with the rank.
fn cpu_file_rank(folder: &RankFolder) -> Option<Rank> {
    std::fs::read_dir(folder.framework()).ok()?.find_map(|entry| {
        let name = entry.ok()?.file_name().into_string().ok()?;
        name.strip_prefix("cpu_op_execute_timestamp_")?
            .strip_suffix(".txt")?
            .parse()
            .ok()
            .map(Rank::new)
    })
}
