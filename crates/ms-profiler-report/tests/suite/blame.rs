use ms_profiler_report::{Code, Options, analyse};

use crate::simulate::{Fault, Format, skew};
use crate::{report, simulated, verdicts};

const FORMATS: [Format; 4] = [Format::Tables, Format::AscendTrace, Format::Kineto, Format::Host];
const SHAPES: [(usize, usize); 5] = [(1, 2), (1, 9), (2, 2), (3, 3), (4, 1)];

fn each_job(mut check: impl FnMut(usize, usize, Format)) {
    SHAPES.iter().for_each(|&(stages, replicas)| {
        FORMATS.iter().for_each(|&format| check(stages, replicas, format))
    });
}

fn assert_only(
    stages: usize,
    replicas: usize,
    fault: Fault,
    format: Format,
    expected: &[(Code, Vec<u32>)],
) {
    let report = report(simulated(stages, replicas, fault, format));
    assert_eq!(verdicts(&report), expected, "{stages}x{replicas} {fault:?} {format:?}\n{report}");
    assert!(!report.partial, "{report}");
}

#[test]
fn a_balanced_job_blames_nobody() {
    each_job(|stages, replicas, format| assert_only(stages, replicas, Fault::None, format, &[]));
}

#[test]
fn a_slow_device_is_named() {
    each_job(|stages, replicas, format| {
        assert_only(stages, replicas, Fault::SlowDevice(1), format, &[(Code::SlowDevice, vec![1])])
    });
}

#[test]
fn a_slow_host_is_named() {
    each_job(|stages, replicas, format| {
        assert_only(stages, replicas, Fault::SlowHost(0), format, &[(Code::SlowHost, vec![0])])
    });
}

#[test]
fn a_heavy_stage_is_named_with_its_operator() {
    each_job(|stages, replicas, format| {
        if stages > 1 {
            let members = (replicas as u32..2 * replicas as u32).collect();
            assert_only(
                stages,
                replicas,
                Fault::HeavyStage(1),
                format,
                &[(Code::UnbalancedStage, members)],
            );
        }
    });
    let report = report(simulated(2, 2, Fault::HeavyStage(0), Format::Kineto));
    assert_eq!(report.findings[0].operators[0].name, "MatMul");
}

#[test]
fn a_slow_link_is_named_by_its_ends() {
    assert_only(1, 2, Fault::SlowLink(1), Format::Tables, &[(Code::SlowLink, vec![0, 1])]);
    assert_only(2, 4, Fault::SlowLink(5), Format::Tables, &[(Code::SlowLink, vec![5, 6])]);
}

#[test]
fn time_lost_by_all_blames_no_rank() {
    assert_only(1, 4, Fault::Stall, Format::Tables, &[(Code::IdleInCommunication, vec![])]);
    assert_only(1, 4, Fault::Stall, Format::Kineto, &[(Code::ExposedCommunication, vec![])]);
    assert_only(2, 2, Fault::AllHostsSlow, Format::AscendTrace, &[(Code::IdleDevices, vec![])]);
}

#[test]
fn clock_offsets_are_recovered() {
    each_job(|stages, replicas, format| {
        for (rank, summary) in report(simulated(stages, replicas, Fault::SlowDevice(0), format))
            .ranks
            .iter()
            .enumerate()
        {
            assert_eq!(summary.clock_offset.unwrap().get(), skew(rank));
        }
    });
}

#[test]
fn a_baseline_shows_what_grew() {
    let (before, after) = (
        simulated(1, 2, Fault::None, Format::Kineto),
        simulated(1, 2, Fault::SlowDevice(1), Format::Kineto),
    );
    let runs =
        analyse(&[&after], &Options::new().baseline(before.path())).unwrap().baseline.unwrap();
    assert_eq!((&*runs.operators[0].name, &*runs.ranks[0].name), ("MatMul", "rank 1"));
    let options = Options::new().baseline(after.path().join("worker0.json"));
    let ranks = analyse(&[after.path().join("worker1.json")], &options).unwrap().baseline.unwrap();
    assert!((22_000_000..26_000_000).contains(&ranks.parts[0].growth().get()), "{ranks:?}");
}
