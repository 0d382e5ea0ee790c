//! Which verdicts of ms-envcheck stop the job.

use std::fs;
use std::os::unix::fs::symlink;

use ms_envcheck::{Options, Probe, Verdict};
use ms_tools_tests::{Error, check_machine};

#[test]
fn a_machine_without_a_framework_may_run_the_job_and_a_broken_one_may_not() {
    let image = tempfile::tempdir().unwrap();
    let check = |variable: (&str, &str)| {
        check_machine(&Probe::new().root(image.path()).variables([variable]), &Options::new())
    };
    assert_eq!(check(("PATH", "/usr/bin")).unwrap().verdict(), Verdict::Unknown);

    let venv = image.path().join("venv");
    fs::create_dir_all(venv.join("bin")).unwrap();
    fs::write(venv.join("pyvenv.cfg"), "home = /gone\nversion = 3.11.7\n").unwrap();
    symlink("/gone/python", venv.join("bin/python")).unwrap();
    let outcome = check(("VIRTUAL_ENV", "/venv"));
    assert!(matches!(outcome, Err(Error::BrokenMachine(_))), "{outcome:?}");
}
