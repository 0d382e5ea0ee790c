//! Mixed operations on overlapping groups. Every value depends on the step, so an operation that is
//! lost, repeated or fed a half-reduced input gives a wrong result.

use ms_comm::{Communicator, Group, GroupOptions, ReduceOp, Result, Transfer};

pub(crate) fn create_groups(comm: &Communicator) -> Result<Vec<Group>> {
    let mut groups = vec![comm.world().clone()];
    for (name, ranks) in [("low", &[0, 1, 2][..]), ("high", &[3, 2, 1]), ("ends", &[3, 0])] {
        if ranks.contains(&comm.rank().get()) {
            groups.push(comm.create_group(name, ranks.iter().copied(), GroupOptions::new())?);
        }
    }
    Ok(groups)
}

/// Runs one operation on each group, and returns how many gave a wrong result.
pub(crate) fn step(groups: &[Group], step: u64) -> Result<usize> {
    let mut wrong = 0;
    for group in groups {
        let salt: u64 = group.name().bytes().map(u64::from).sum();
        wrong +=
            usize::from(!is_right(group, (step + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24)?);
    }
    Ok(wrong)
}

fn is_right(group: &Group, seed: u64) -> Result<bool> {
    let (me, size) = (u64::from(group.rank().get()), u64::from(group.size()));
    let (count, root) = ([1, 500, 8_000, 60_000][(seed / 16 % 4) as usize], seed / 64 % size);
    let value = |member: u64, place: u64| seed + member * 1_000_003 + place * (member + 1);
    let part =
        |member, index: u64| (index * count..(index + 1) * count).map(move |p| value(member, p));
    let total = |index: u64| {
        (index * count..(index + 1) * count).map(|p| (0..size).map(|m| value(m, p)).sum::<u64>())
    };
    let whole = || (0..size).flat_map(|index| part(me, index)).collect::<Vec<_>>();
    let (mut own, mut all): (Vec<u64>, _) =
        (part(me, 0).collect(), vec![0; (count * size) as usize]);
    let (next, previous) = ((me + 1) % size, (me + size - 1) % size);
    Ok(match seed % 10 {
        0 => {
            group.all_reduce(&mut own, ReduceOp::Sum)?;
            own.into_iter().eq(total(0))
        }
        1 => {
            group.reduce(&mut own, ReduceOp::Sum, root as u32)?;
            if me == root { own.into_iter().eq(total(0)) } else { own.into_iter().eq(part(me, 0)) }
        }
        2 => {
            group.broadcast(&mut own, root as u32)?;
            own.into_iter().eq(part(root, 0))
        }
        3 => {
            group.all_gather(&own, &mut all)?;
            all.into_iter().eq((0..size).flat_map(|member| part(member, 0)))
        }
        4 => {
            group.reduce_scatter(&whole(), &mut own, ReduceOp::Sum)?;
            own.into_iter().eq(total(me))
        }
        5 => {
            group.all_to_all(&whole(), &mut all)?;
            all.into_iter().eq((0..size).flat_map(|member| part(member, me)))
        }
        6 => {
            let received = &mut all[..own.len()];
            group.batch(&mut [
                Transfer::send(&own, next as u32),
                Transfer::receive(received, previous as u32),
            ])?;
            received.iter().copied().eq(part(previous, 0))
        }
        7 => {
            if me != root {
                group.receive(&mut own, previous as u32)?;
            }
            if next != root {
                group.send(&own, next as u32)?;
            }
            own.into_iter().eq(part(root, 0))
        }
        8 => {
            let sum = &mut all[..own.len()];
            group.all_reduce_into(&own, sum, ReduceOp::Sum)?;
            sum.iter().copied().eq(total(0))
        }
        _ => {
            let pending =
                group.start(move |group| group.all_reduce(&mut own, ReduceOp::Sum).map(|()| own));
            group.barrier()?;
            pending.wait()?.into_iter().eq(total(0))
        }
    })
}
