//! Random jobs that are healthy by construction, and the faults to plant in them.

use crate::support::random::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    AllReduce,
    Broadcast { root: u32 },
    Send { to: u32 },
    Receive { from: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Step {
    pub(super) group: usize,
    pub(super) action: Action,
    pub(super) elements: u32,
    pub(super) half_precision: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Swap,
    Drop,
    Size,
    Dtype,
    Operation,
    Root,
    /// The rank stops for good before one of its steps.
    Straggler,
}

#[derive(Debug)]
pub(super) struct Job {
    /// The members of each group; group 0 is the world.
    pub(super) groups: Vec<Vec<u32>>,
    /// The steps of each rank.
    pub(super) programs: Vec<Vec<Step>>,
}

impl Job {
    /// Every rank follows one global order of events, so nothing can block.
    pub(super) fn healthy(random: &mut Random) -> Self {
        let world: Vec<u32> = (0..2 + random.below(11) as u32).collect();
        let mut job = Self { groups: vec![world.clone()], programs: vec![Vec::new(); world.len()] };
        for _ in 0..1 + random.below(5) {
            let mut members = world.clone();
            for _ in 0..random.below(world.len() - 1) {
                members.remove(random.below(members.len()));
            }
            job.groups.push(members);
        }
        job.add_collective(Step {
            group: 0,
            action: Action::AllReduce,
            elements: 1,
            half_precision: false,
        });
        for _ in 0..4 + random.below(24) {
            job.add_event(random);
        }
        job
    }

    /// Changes one step of one rank and returns that rank, or `None` where no step suits the fault.
    pub(super) fn plant(&mut self, fault: Fault, random: &mut Random) -> Option<u32> {
        let rank = random.below(self.programs.len());
        let program = &mut self.programs[rank];
        let suits = |&index: &usize| match fault {
            Fault::Swap => index + 1 < program.len(),
            Fault::Operation | Fault::Root => {
                matches!(program[index].action, Action::Broadcast { .. })
            }
            Fault::Drop | Fault::Size | Fault::Dtype | Fault::Straggler => true,
        };
        let places: Vec<usize> = (0..program.len()).filter(suits).collect();
        if places.is_empty() {
            return None;
        }
        let index = random.pick(&places);
        let step = &mut program[index];
        match fault {
            Fault::Size => step.elements += 1000,
            Fault::Dtype => step.half_precision = !step.half_precision,
            Fault::Operation => step.action = Action::AllReduce,
            Fault::Root => {
                let mut broadcasts =
                    self.groups[step.group].iter().map(|&root| Action::Broadcast { root });
                step.action = broadcasts.find(|&other| other != step.action)?;
            }
            Fault::Swap => program.swap(index, index + 1),
            Fault::Drop => _ = program.remove(index),
            Fault::Straggler => program.truncate(index),
        }
        Some(rank as u32)
    }

    fn add_event(&mut self, random: &mut Random) {
        let group = random.below(self.groups.len());
        let first = random.pick(&self.groups[group]);
        // Few sizes, so that neighbouring steps often look alike.
        let elements = random.pick(&[16, 32, 64]);
        let step = Step {
            group,
            action: Action::AllReduce,
            elements,
            half_precision: random.below(4) == 0,
        };
        match random.below(3) {
            0 => self.add_collective(step),
            // A dump records no root, so the size tells broadcasts from different roots apart.
            1 => self.add_collective(Step {
                action: Action::Broadcast { root: first },
                elements: elements + first,
                ..step
            }),
            _ => {
                let others: Vec<u32> =
                    self.groups[group].iter().copied().filter(|&rank| rank != first).collect();
                let second = random.pick(&others);
                self.programs[first as usize]
                    .push(Step { action: Action::Send { to: second }, ..step });
                self.programs[second as usize]
                    .push(Step { action: Action::Receive { from: first }, ..step });
            }
        }
    }

    fn add_collective(&mut self, step: Step) {
        for &member in &self.groups[step.group] {
            self.programs[member as usize].push(step);
        }
    }
}
