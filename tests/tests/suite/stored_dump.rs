//! The sample that ms-comm's own tests hold its dumps to.

use ms_ordercheck::{Options, Rank, Verdict, check};

#[test]
fn ordercheck_reads_the_dump_that_comm_stores() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/ms-comm/tests/fixtures/dump");
    let report = check([sample], &Options::new()).unwrap();
    assert_eq!(report.verdict(), Verdict::Hang, "{report}");
    assert_eq!((report.culprits(), report.victims()), (&[Rank::new(1)][..], &[Rank::new(0)][..]));
}
