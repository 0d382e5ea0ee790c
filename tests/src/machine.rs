//! The check that comes before anything else.

use ms_envcheck::{Options, Probe, Report, Verdict, judge};

use crate::{Error, Result};

/// Fails on a broken machine. `unknown` passes: it is the verdict where no Python framework is
/// installed, and this job needs none.
pub fn check_machine(probe: &Probe, options: &Options) -> Result<Report> {
    let report = judge(&probe.gather()?, options);
    match report.verdict() {
        Verdict::Broken => Err(Error::BrokenMachine(Box::new(report))),
        _ => Ok(report),
    }
}
