//! The suite that every back end must pass, yours included.
//!
//! ```
//! use ms_comm::{Config, LocalCluster, conformance};
//!
//! let checks = LocalCluster::new(2).run(&Config::new(), conformance::run)?;
//! assert!(checks[0] > 100);
//! # Ok::<(), ms_comm::Error>(())
//! ```

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Duration;

use crate::staged::Staged;
use crate::{
    Communicator, Element, Error, ErrorKind, Group, GroupOptions, ReduceOp, Result, Transfer, bf16,
    f16,
};

const OPS: [ReduceOp; 4] = [ReduceOp::Sum, ReduceOp::Product, ReduceOp::Min, ReduceOp::Max];
/// Longer than the pieces into which engines cut a buffer, and a multiple of nothing.
const LONG: usize = 300_007;

/// Runs every operation with every type and operator that the back end claims, on the world, on a
/// reordered subgroup and on a group of one. Every rank calls it, in a job of up to 32. Returns how
/// many results this rank checked, or the first that was wrong.
pub fn run(comm: &Communicator) -> Result<usize> {
    let (me, size, checks) = (comm.rank().get(), comm.world_size(), Cell::new(0));
    let world = comm.world();
    macro_rules! with_each_type {
        ($($type:ty),*) => { $(Case::<$type>::new(world, 5, &checks).everything()?;)* };
    }
    with_each_type!(i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64);
    for count in [0, 1, LONG] {
        Case::<f32>::new(world, count, &checks).everything()?;
    }
    // Both halves use one name at one time, and each is created twice.
    let half: Vec<u32> = (0..size).rev().filter(|rank| size < 4 || rank % 2 == me % 2).collect();
    for members in [&half[..], &half, &[me]] {
        let group =
            comm.create_group("conformance", members.iter().copied(), GroupOptions::new())?;
        Case::<i32>::new(&group, 7, &checks).everything()?;
        comm.destroy_group("conformance")?;
    }
    Case::<f32>::new(world, 1000, &checks).overlap()?;
    Ok(checks.get())
}

/// Checks that an operation which the last rank never joins fails on the others, and that the job
/// goes on. It is apart from [`run`] because MPI cannot be finalised afterwards.
pub fn run_time_limit(comm: &Communicator) -> Result<()> {
    let options = GroupOptions::new().timeout(Duration::from_millis(500));
    let group = comm.create_group("conformance", 0..comm.world_size(), options)?;
    let is_absent = group.rank().get() + 1 == group.size();
    let mut buffer = Staged::new(&group, vec![1.0_f32; 16])?;
    if !is_absent && group.all_reduce(&mut buffer, ReduceOp::Sum).is_ok() {
        return Err(Error::new(
            ErrorKind::Engine,
            "an all-reduce ended without one of its members",
        ));
    }
    Case::<f32>::new(comm.world(), 5, &Cell::new(0)).reductions(ReduceOp::Sum)
}

/// The operations of one group on buffers of one type and length.
struct Case<'a, T> {
    group: &'a Group,
    me: usize,
    size: usize,
    count: usize,
    checks: &'a Cell<usize>,
    element: PhantomData<T>,
}

impl<'a, T: Element> Case<'a, T> {
    fn new(group: &'a Group, count: usize, checks: &'a Cell<usize>) -> Self {
        let (me, size) = (group.rank().index(), group.size() as usize);
        Self { group, me, size, count, checks, element: PhantomData }
    }

    fn everything(&self) -> Result<()> {
        let reduces = self.group.job().capabilities.reduces;
        // One operator shows how a long buffer is cut up.
        let ops = OPS.into_iter().take(if self.count == LONG { 1 } else { OPS.len() });
        ops.filter(|op| reduces(T::DATA_TYPE, *op)).try_for_each(|op| self.reductions(op))?;
        self.copies()?;
        self.all_to_alls()?;
        self.group.barrier()?;
        if self.size > 1 { self.transfers() } else { Ok(()) }
    }

    fn reductions(&self, op: ReduceOp) -> Result<()> {
        let Self { group, me, size, count, .. } = *self;
        let own = |length| (0..length).map(move |place| term(op, me, place));
        let total = |place| combine::<T>(op, (0..size).map(|member| term(op, member, place)));
        let mut buffer = self.stage(own(count))?;
        group.all_reduce(&mut buffer, op)?;
        self.expect(&format!("all_reduce ({op:?})"), buffer, (0..count).map(total))?;

        let (input, mut output) = (self.stage(own(count))?, self.blank(count)?);
        group.all_reduce_into(&input, &mut output, op)?;
        self.expect(&format!("all_reduce_into ({op:?})"), output, (0..count).map(total))?;
        self.expect("the input of all_reduce_into", input, own(count))?;

        let (root, mut buffer) = (size - 1, self.stage(own(count))?);
        group.reduce(&mut buffer, op, root as u32)?;
        let kept = |place| if me == root { total(place) } else { term(op, me, place) };
        self.expect(&format!("reduce ({op:?})"), buffer, (0..count).map(kept))?;

        let (input, mut output) = (self.stage(own(count * size))?, self.blank(count)?);
        group.reduce_scatter(&input, &mut output, op)?;
        self.expect(
            &format!("reduce_scatter ({op:?})"),
            output,
            (me * count..).take(count).map(total),
        )?;
        self.expect("the input of reduce_scatter", input, own(count * size))
    }

    fn copies(&self) -> Result<()> {
        let Self { group, me, size, count, .. } = *self;
        let (root, mut buffer) = (size / 2, self.stage(message(me, 0, count))?);
        group.broadcast(&mut buffer, root as u32)?;
        self.expect("broadcast", buffer, message(root, 0, count))?;

        let mut output = self.blank(count * size)?;
        group.all_gather(&self.stage(message(me, 0, count))?, &mut output)?;
        self.expect("all_gather", output, (0..size).flat_map(|from| message(from, 0, count)))
    }

    fn all_to_alls(&self) -> Result<()> {
        let Self { group, me, size, count, .. } = *self;
        for is_even in [true, false] {
            let length =
                |from: usize, to: usize| if is_even { count } else { (from + 2 * to) % 3 * count };
            let send: Vec<_> = (0..size).map(|to| length(me, to)).collect();
            let receive: Vec<_> = (0..size).map(|from| length(from, me)).collect();
            let input = self.stage((0..size).flat_map(|to| message(me, to, send[to])))?;
            let mut output = self.blank(receive.iter().sum())?;
            match is_even {
                true => group.all_to_all(&input, &mut output)?,
                false => group.all_to_all_uneven(&input, &send, &mut output, &receive)?,
            }
            self.expect(
                "all_to_all",
                output,
                (0..size).flat_map(|from| message(from, me, receive[from])),
            )?;
        }
        Ok(())
    }

    fn transfers(&self) -> Result<()> {
        let Self { group, me, size, count, .. } = *self;
        let (next, previous) = ((me + 1) % size, (me + size - 1) % size);
        let sent = [self.stage(message(me, 1, count))?, self.stage(message(me, 2, count))?];
        let (mut first, mut second) = (self.blank(count)?, self.blank(count)?);
        group.batch(&mut [
            Transfer::send(&sent[0], next as u32),
            Transfer::receive(&mut first, previous as u32),
            Transfer::send(&sent[1], next as u32),
            Transfer::receive(&mut second, previous as u32),
        ])?;
        self.expect("the first message of a batch", first, message(previous, 1, count))?;
        self.expect("the second message of a batch", second, message(previous, 2, count))?;

        let mut relayed = self.stage(message(me, 3, count))?;
        if me > 0 {
            group.receive(&mut relayed, previous as u32)?;
        }
        if next > 0 {
            group.send(&relayed, next as u32)?;
        }
        self.expect("a relayed message", relayed, message(0, 3, count))
    }

    /// Started operations keep their order, among themselves and with a blocking one.
    fn overlap(&self) -> Result<()> {
        let Self { group, me, size, count, .. } = *self;
        let start = |root: usize| {
            let mut buffer = self.stage(message(me, root, count))?;
            Ok(group.start(move |group| group.broadcast(&mut buffer, root as u32).map(|()| buffer)))
        };
        let started = (0..size).map(start).collect::<Result<Vec<_>>>()?;
        self.copies()?;
        started.into_iter().enumerate().rev().try_for_each(|(root, pending)| {
            self.expect("a started broadcast", pending.wait()?, message(root, root, count))
        })
    }

    fn stage(&self, values: impl Iterator<Item = T>) -> Result<Staged<T>> {
        Staged::new(self.group, values.collect())
    }

    fn blank(&self, length: usize) -> Result<Staged<T>> {
        Staged::new(self.group, vec![T::from_small(127); length])
    }

    fn expect(&self, what: &str, got: Staged<T>, expected: impl Iterator<Item = T>) -> Result<()> {
        self.checks.set(self.checks.get() + 1);
        let mut pairs = got.into_vec()?.into_iter().zip(expected).enumerate();
        let Some((place, (got, expected))) = pairs.find(|(_, (a, b))| a != b) else {
            return Ok(());
        };
        let Self { group, me, count, .. } = self;
        let text = format!(
            "{what} of {count} x {:?} in {group:?} left {got:?} at {place} on group rank {me}; expected {expected:?}",
            T::DATA_TYPE
        );
        Err(Error::new(ErrorKind::Engine, text))
    }
}

/// Small enough that every type holds the result exactly, in whatever order an engine combines.
fn term<T: Element>(op: ReduceOp, member: usize, place: usize) -> T {
    let pick = (member * 3 + place * 2 + place / 1009) % 7;
    T::from_small(match op {
        ReduceOp::Product if member >= 4 => 1,
        ReduceOp::Product => [1, -2, 3, -1, 2, 1, -3][pick],
        _ => pick as i8 - 3,
    })
}

fn combine<T: Element>(op: ReduceOp, terms: impl Iterator<Item = T>) -> T {
    let step = |a: T, b: T| match op {
        ReduceOp::Sum => a.plus(b),
        ReduceOp::Product => a.times(b),
        ReduceOp::Min if b < a => b,
        ReduceOp::Max if b > a => b,
        _ => a,
    };
    terms.reduce(step).unwrap_or(T::zeroed())
}

fn message<T: Element>(from: usize, subject: usize, length: usize) -> impl Iterator<Item = T> {
    (0..length).map(move |place| T::from_small(((from * 31 + subject * 17 + place) % 113) as i8))
}
