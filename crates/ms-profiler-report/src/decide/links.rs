//! Links that are slower than like links.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use ms_profiler_io::GroupRank;
use petgraph::unionfind::UnionFind;

use super::excess::upper_median;
use super::{BLAME_SHARE, Facts};
use crate::model::Profile;
use crate::{Code, Finding, words};

/// Smaller transfers measure latency, not bandwidth.
const MIN_BYTES: u64 = 1_000_000;
/// A link is slow below this share of the usual bandwidth.
const SLOW: f64 = 0.7;

struct Sample<'a> {
    /// The ranks that are known to take part: one end, both ends with the sender first, or a group.
    ranks: Vec<usize>,
    /// Bandwidth depends on the transport, the operator and the order of the size.
    class: (&'a str, &'a str, u32),
    bytes: f64,
    time: f64,
}

#[derive(Default)]
struct Tally {
    bytes: f64,
    time: f64,
    usual_time: f64,
}

pub(super) fn findings(facts: &Facts<'_>) -> Vec<Finding> {
    let mut samples = measured(facts.ranks);
    if samples.is_empty() {
        samples = of_whole_calls(facts);
    }
    let mut classes = HashMap::<_, Vec<f64>>::default();
    samples.iter().for_each(|sample| {
        classes.entry(sample.class).or_default().push(sample.bytes / sample.time)
    });
    let usual: HashMap<_, f64> = classes
        .into_iter()
        .filter_map(|(class, rates)| Some((class, upper_median(rates.into_iter())?)))
        .collect();
    let mut links = BTreeMap::<(&[usize], &str), Tally>::new();
    for sample in &samples {
        let tally = links.entry((&sample.ranks, sample.class.0)).or_default();
        tally.bytes += sample.bytes;
        tally.time += sample.time;
        tally.usual_time += sample.bytes / usual[&sample.class];
    }
    let cost = |tally: &Tally| (tally.time - tally.usual_time) / facts.step_count;
    links.retain(|_, tally| {
        tally.usual_time < tally.time * SLOW && facts.matters(cost(tally), BLAME_SHARE)
    });

    let mut joined = UnionFind::new(facts.ranks.len());
    links
        .keys()
        .for_each(|(ranks, _)| ranks.iter().for_each(|&rank| _ = joined.union(ranks[0], rank)));
    let mut clusters = BTreeMap::<usize, Vec<_>>::new();
    links.iter().for_each(|link| clusters.entry(joined.find(link.0.0[0])).or_default().push(link));
    let finding = |cluster: Vec<(&(&[usize], &str), &Tally)>| {
        let ((_, transport), worst) =
            cluster.iter().max_by(|a, b| cost(a.1).total_cmp(&cost(b.1)))?;
        // If all slow links meet in one rank, the fault is there.
        let all: BTreeSet<usize> = cluster.iter().flat_map(|(link, _)| link.0).copied().collect();
        let common: Vec<usize> = all
            .iter()
            .copied()
            .filter(|rank| cluster.iter().all(|(link, _)| link.0.contains(rank)))
            .collect();
        let ranks =
            facts.numbers(&if common.is_empty() { all.into_iter().collect() } else { common });
        let message = format!(
            "A slow {transport} link {} {}: {:.2} GB/s, against {:.2} GB/s on like links.",
            if ranks.len() == 1 { "at" } else { "between" },
            words::ranks(&ranks),
            worst.bytes / worst.time,
            worst.bytes / worst.usual_time,
        );
        Some(Finding::new(Code::SlowLink, ranks, cost(worst), &message))
    };
    clusters.into_values().filter_map(finding).collect()
}

fn sample<'a>(
    ranks: Vec<usize>,
    transport: &'a str,
    op: &'a str,
    bytes: u64,
    time: f64,
) -> Option<Sample<'a>> {
    (bytes >= MIN_BYTES && time > 0.0).then(|| Sample {
        ranks,
        class: (transport, op, bytes.ilog(8)),
        bytes: bytes as f64,
        time,
    })
}

/// From the vendor's bandwidth figures.
fn measured(ranks: &[Profile]) -> Vec<Sample<'_>> {
    let places = group_places(ranks);
    let (mut samples, mut seen) = (Vec::new(), HashSet::default());
    for (rank, link) in ranks
        .iter()
        .enumerate()
        .flat_map(|(rank, profile)| profile.links.iter().map(move |link| (rank, link)))
    {
        let ends = link.ends.into_iter().flat_map(|(source, destination)| [source, destination]);
        let mut known: Vec<usize> =
            ends.filter_map(|end| places.get(&(&*link.group, end)).copied()).collect();
        if known.is_empty() {
            known.push(rank);
        }
        // Both ends may list a link.
        if link.ends.is_none()
            || seen.insert((link.step, &link.group, &link.op, link.ends, known.clone()))
        {
            samples.extend(sample(
                known,
                &link.transport,
                &link.op,
                link.bytes,
                link.time.get() as f64,
            ));
        }
    }
    samples
}

/// Which rank has which place in a group. A rank's matrix lists its own links, so their common
/// source is its place. Where that fails, a group that was read whole is in the order of its ranks.
fn group_places(ranks: &[Profile]) -> HashMap<(&str, GroupRank), usize> {
    let mut groups = HashMap::<&str, (BTreeMap<usize, BTreeSet<GroupRank>>, u32)>::default();
    for (rank, profile) in ranks.iter().enumerate() {
        for (link, (source, destination)) in
            profile.links.iter().filter_map(|link| Some((link, link.ends?)))
        {
            let (sources, highest) = groups.entry(&link.group).or_default();
            sources.entry(rank).or_default().insert(source);
            *highest = (*highest).max(source.get()).max(destination.get());
        }
    }
    let mut places = HashMap::default();
    for (group, (sources, highest)) in groups {
        let whole = sources.len() > highest as usize;
        for (order, (rank, own)) in (0..).zip(sources) {
            let place = own
                .first()
                .copied()
                .filter(|_| own.len() == 1)
                .or(whole.then_some(GroupRank::new(order)));
            places.extend(place.map(|place| ((group, place), rank)));
        }
    }
    places
}

/// Without those figures, like groups can still be compared by the time of their last arrivals.
fn of_whole_calls<'a>(facts: &'a Facts<'_>) -> Vec<Sample<'a>> {
    let collectives = facts.meetings.iter().filter(|meeting| meeting.is_collective(facts.ranks));
    let of_meeting = |meeting: &super::Meeting| {
        let (_, call) = meeting.last(facts.ranks);
        let members = meeting.0.iter().map(|member| member.0).collect();
        let mut sample = sample(members, "network", &call.op, call.bytes?, call.duration())?;
        // Groups of another size have other routes.
        sample.class.2 += 32 * meeting.0.len() as u32;
        Some(sample)
    };
    collectives.filter_map(of_meeting).collect()
}
