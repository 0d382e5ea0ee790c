use std::fs;
use std::path::Path;

use ms_profiler_report::{Code, GapCode, Options, Rank, Report, analyse};

use crate::simulate::{Fault, Format};
use crate::{report, simulated, verdicts};

fn cut(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() * 6 / 10]).unwrap();
}

fn assert_gap(report: &Report, code: GapCode, rank: u32) {
    assert!(report.partial && report.summary.contains("partial"), "{report}");
    assert!(
        report.gaps.iter().any(|gap| gap.code == code && gap.ranks == [Rank::new(rank)]),
        "{report}"
    );
}

#[test]
fn a_cut_off_trace_neither_hides_the_cause_nor_invents_one() {
    for (fault, expected) in [
        (Fault::None, vec![]),
        (Fault::SlowDevice(2), vec![(Code::SlowDevice, vec![2])]),
        (Fault::SlowDevice(1), vec![(Code::LateRank, vec![1])]),
    ] {
        let job = simulated(1, 4, fault, Format::AscendTrace);
        cut(&job.path().join("w1_ascend_ms/ASCEND_PROFILER_OUTPUT/trace_view.json"));
        let report = report(&job);
        assert_eq!(verdicts(&report), expected, "{report}");
        assert_gap(&report, GapCode::CutOffFile, 1);
    }
}

#[test]
fn a_missing_rank_is_named_and_blamed_if_all_wait_for_it() {
    for (fault, expected) in
        [(Fault::None, vec![]), (Fault::SlowDevice(2), vec![(Code::UnseenRank, vec![2])])]
    {
        let job = simulated(1, 4, fault, Format::Tables);
        fs::remove_dir_all(job.path().join("w2_ascend_ms")).unwrap();
        let report = report(&job);
        assert_eq!(verdicts(&report), expected, "{report}");
        assert_gap(&report, GapCode::MissingRanks, 2);
    }
}

#[test]
fn a_missing_rank_does_not_make_its_pipeline_look_slow() {
    let job = simulated(2, 3, Fault::HeavyStage(1), Format::Host);
    fs::remove_dir_all(job.path().join("w1_ascend_ms")).unwrap();
    assert_eq!(verdicts(&report(&job)), [(Code::UnbalancedStage, vec![3, 4, 5])]);
}

#[test]
fn a_second_profile_of_the_same_steps_is_left_out_and_other_json_is_passed_over() {
    let job = simulated(1, 2, Fault::None, Format::Kineto);
    fs::write(job.path().join("config.json"), r#"{"layers": 4}"#).unwrap();
    fs::write(job.path().join("redirected.json"), "").unwrap();
    report(&job).write_merged_trace(job.path().join("merged.json")).unwrap();
    let with_strays = report(&job);
    assert_eq!((with_strays.partial, with_strays.ranks.len()), (false, 2));
    fs::copy(job.path().join("worker1.json"), job.path().join("copy.json")).unwrap();
    let report = report(&job);
    assert_eq!(report.steps.len(), 8);
    assert_gap(&report, GapCode::Superseded, 1);
}

#[test]
fn a_baseline_without_steps_is_not_dropped_in_silence() {
    let [job, baseline] = [(); 2].map(|()| simulated(1, 2, Fault::None, Format::Tables));
    let baseline = baseline.path().join("w0_ascend_ms");
    fs::remove_file(baseline.join("ASCEND_PROFILER_OUTPUT/kernel_details.csv")).unwrap();
    let report = analyse(&[job], &Options::new().baseline(baseline)).unwrap();
    assert!(report.baseline.is_none());
    assert!(report.gaps.iter().any(|gap| gap.code == GapCode::NoComparison), "{report}");
}
