//! The probe, through the library.

use std::sync::Arc;

use ms_comm::backend::{self, Backend, Capabilities, Channel, Setup};
use ms_comm::probe::{Code, Probe, Verdict};
use ms_comm::{LocalCluster, Nic, Result};

use crate::launchers::launch;
use crate::support::config;

/// An engine that cannot be moved to another NIC.
struct Fixed(Arc<dyn Backend>);

impl Backend for Fixed {
    fn capabilities(&self) -> Capabilities {
        Capabilities::new("fixed")
    }

    fn connect(&self, setup: &Setup<'_>) -> Result<Arc<dyn Channel>> {
        self.0.connect(setup)
    }
}

#[test]
fn a_backup_nic_that_the_engine_cannot_use_is_reported_as_untested() {
    let local = backend::by_name("local", &launch("").unwrap()).unwrap();
    let fixed = config().backend(Arc::new(Fixed(local)));
    for (config, codes) in [
        (fixed.clone(), &[][..]),
        (fixed.nic(Nic::Backup, "eth1"), &[Code::UntestedNic]),
        (config().nic(Nic::Backup, "eth1"), &[]),
    ] {
        let report = Probe::new().message_size(64).rehearse(&LocalCluster::new(2), &config);
        let found: Vec<_> = report.findings.iter().map(|finding| finding.code).collect();
        assert_eq!((report.verdict, &found[..]), (Verdict::Healthy, codes), "{report}");
    }
}
