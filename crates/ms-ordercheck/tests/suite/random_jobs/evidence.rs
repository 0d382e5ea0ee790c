//! Hands a random job to the crate, as a prediction or as the dumps that its standstill would leave.

use ms_ordercheck::{Group, Operation, Options, Rank, Schedule};

use super::job::{Action, Job, Step};
use super::simulator::Standstill;
use crate::support::answer::Answer;
use crate::support::dump::{self, Call, Producer, Recorder, State};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Evidence {
    Prediction,
    WholeDumps,
    WrappedDumps,
    OnlyActiveDumps,
}

const RING_BUFFER_ENTRIES: usize = 3;

impl Evidence {
    pub(super) fn judge(self, job: &Job, standstill: &Standstill<'_>) -> Answer {
        if self == Self::Prediction {
            return Answer::of(&schedule(job).check(&Options::new()));
        }
        let dumps = (0..job.programs.len() as u32).map(|rank| {
            let mut dump = recorder(job, rank, standstill.completed_steps(rank)).dump();
            let entries = dump::entries(&mut dump);
            match self {
                Self::WrappedDumps => {
                    _ = entries.drain(..entries.len().saturating_sub(RING_BUFFER_ENTRIES))
                }
                Self::OnlyActiveDumps => entries.retain(|entry| entry["state"] != "completed"),
                Self::Prediction | Self::WholeDumps => {}
            }
            dump
        });
        Answer::for_path(dump::write_job(dumps).path())
    }
}

fn schedule(job: &Job) -> Schedule {
    let groups: Vec<Group> = (job.groups.iter().enumerate())
        .map(|(index, members)| {
            Group::new(format!("group_{index}").as_str(), members.iter().copied())
        })
        .collect();
    let mut schedule = Schedule::new();
    for (program, rank) in job.programs.iter().zip(0..) {
        schedule
            .add_rank(
                Rank::new(rank),
                program.iter().map(|step| operation(step, &groups[step.group])),
            )
            .unwrap();
    }
    schedule
}

fn operation(step: &Step, group: &Group) -> Operation {
    let operation = match step.action {
        Action::AllReduce => Operation::collective("AllReduce", group),
        Action::Broadcast { root } => {
            Operation::collective("Broadcast", group).root(Rank::new(root))
        }
        Action::Send { to } => Operation::send(group, Rank::new(to)),
        Action::Receive { from } => Operation::receive(group, Rank::new(from)),
    };
    operation.shape([step.elements.into()]).dtype(if step.half_precision {
        "Float16"
    } else {
        "Float32"
    })
}

fn recorder(job: &Job, rank: u32, completed_steps: usize) -> Recorder<'_> {
    let mut recorder = Recorder::new(Producer::Gloo, rank, &job.groups);
    for (index, step) in job.programs[rank as usize].iter().enumerate().take(completed_steps + 1) {
        let call = match step.action {
            Action::AllReduce => Call::Collective("all_reduce"),
            Action::Broadcast { .. } => Call::Collective("broadcast"),
            Action::Send { to } => Call::Send(to),
            Action::Receive { from } => Call::Receive(from),
        };
        let state = if index < completed_steps { State::Completed } else { State::Scheduled };
        recorder.record(
            step.group,
            call,
            step.elements,
            if step.half_precision { "Half" } else { "Float" },
            state,
        );
    }
    recorder
}
