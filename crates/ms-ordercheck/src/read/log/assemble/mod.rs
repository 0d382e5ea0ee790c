//! Joins the events of all files into one timeline per rank.

mod checks;
mod communicators;
mod hccl;
mod nccl;
mod ras;
mod roster;
mod watchdog;
mod witness;

use self::roster::Roster;
use super::event::Log;
use crate::model::{Tables, Testimony, Timeline};

pub(super) fn job(logs: &[Log], beside_dumps: bool, tables: &Tables) -> (Vec<Timeline>, Testimony) {
    let mut roster = Roster::new(logs, tables);
    witness::job_size(&mut roster);
    witness::failures(&mut roster);
    if !beside_dumps {
        nccl::add(&mut roster);
        ras::add(&mut roster);
        hccl::add(&mut roster);
        checks::add(&mut roster);
    }
    watchdog::add(&mut roster, beside_dumps);
    witness::coverage(&mut roster);
    roster.finish()
}
