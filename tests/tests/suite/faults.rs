//! Planted faults, judged only from what the job leaves behind.

use std::fs;
use std::time::Duration;

use ms_comm::{Nic, Rank};
use ms_profiler::Metadata;
use ms_tools_tests::Faults;

use crate::support::Run;

#[test]
fn a_rank_that_skips_a_collective_is_named_from_the_dumps() {
    for culprit in 0..4 {
        let run = Run::new(4, 6, Faults { skip: Some(Rank::new(culprit)), ..Faults::default() });
        assert!(run.outcomes.iter().all(Result::is_err));
        let options = ms_ordercheck::Options::new();
        let report = ms_ordercheck::check([run.job.dumps()], &options).unwrap();
        assert_eq!(report.verdict(), ms_ordercheck::Verdict::Hang, "{report}");
        assert_eq!(report.culprits(), [ms_ordercheck::Rank::new(culprit)], "{report}");
    }
}

#[test]
fn a_slowed_rank_is_named_from_the_profiles() {
    // Far more than a loaded machine adds to a step of a few milliseconds.
    let slow = Some((Rank::new(2), Duration::from_millis(400)));
    let run = Run::new(4, 6, Faults { slow, ..Faults::default() });
    run.agreed();
    let options = ms_profiler_report::Options::new();
    let report = ms_profiler_report::analyse(&[run.job.profiles()], &options).unwrap();
    assert!(!report.partial, "{report}");
    let worst = &report.findings[0];
    assert_eq!(worst.ranks, [ms_profiler_report::Rank::new(2)], "{report}");
    assert_eq!(worst.operators[0].name, "backward", "{report}");
    // Waits come from ms-comm's spans, matched across the ranks.
    assert_eq!(report.waits[0].for_rank, worst.ranks[0], "{report}");

    let place_in_group = |folder: std::io::Result<fs::DirEntry>| {
        let metadata = Metadata::read(folder.unwrap().path().join("profiler_metadata.json"));
        metadata.unwrap().groups().unwrap()["dp"].group_rank.get()
    };
    let mut places = Vec::from_iter(fs::read_dir(run.job.profiles()).unwrap().map(place_in_group));
    places.sort_unstable();
    assert_eq!(places, [0, 1, 2, 3]);
}

#[test]
fn a_cut_link_changes_no_bit_of_the_weights() {
    let undisturbed = Run::new(4, 12, Faults::default());
    for victim in [0, 3] {
        let run = Run::new(4, 12, Faults { cut: Some(Rank::new(victim)), ..Faults::default() });
        let steps = &run.agreed().steps;
        assert_eq!([steps[0].nic, steps[11].nic], [Nic::Primary, Nic::Backup]);
        let saved = |run: &Run| fs::read(run.job.weights()).unwrap();
        assert_eq!(saved(&run), saved(&undisturbed));
    }
}
