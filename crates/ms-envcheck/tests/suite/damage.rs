//! Damage gives a finding, never a crash or a hang.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use ms_envcheck::{Check, Code, Device, Options, Probe, Verdict};

use crate::tree::{CANN, DRIVER, SITE, Tree};

fn has(report: &ms_envcheck::Report, code: Code) -> bool {
    report.verdict() != Verdict::Healthy
        && report.findings().iter().any(|finding| finding.code() == code)
}

#[test]
fn garbled_version_files() {
    let files = [
        format!("{CANN}/compiler/version.info"),
        format!("{DRIVER}/version.info"),
        format!("{SITE}/mindspore/version.py"),
    ];
    for (file, text) in files
        .iter()
        .flat_map(|file| ["", "\0\0\u{fffd}", "Version=soon\n"].map(|text| (file, text)))
    {
        let report = Tree::ascend().file(file, text).report();
        assert!(
            has(&report, Code::Unreadable) && report.verdict() == Verdict::Unknown,
            "{file}: {report}"
        );
    }
    assert!(has(
        &Tree::nvidia().file("/proc/driver/nvidia/version", "?").report(),
        Code::Unreadable
    ));
    assert!(has(
        &Tree::nvidia().file("/usr/local/cuda/version.json", "{\"cuda\"").report(),
        Code::Unreadable
    ));
}

#[test]
fn version_files_as_editors_save_them() {
    let text = "\u{feff}# edited\r\n\r\n VERSION = \"8.2.0.0.201\" \r\nversion_dir=8.2.rc1\r\n";
    Tree::ascend().file(&format!("{CANN}/compiler/version.info"), text).assert_healthy();
}

#[test]
fn a_library_cut_or_changed_at_any_byte() {
    let (tree, path) = (Tree::nvidia(), format!("{SITE}/nvidia/cusparse/lib/libcusparse.so.12"));
    let whole = fs::read(tree.path(&path)).unwrap();
    for at in 0..whole.len() {
        fs::remove_file(tree.path(&path))
            .and_then(|()| fs::write(tree.path(&path), &whole[..at]))
            .unwrap();
        tree.assert_broken("library-damaged", "libcusparse.so.12");
        let changed = [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
        fs::remove_file(tree.path(&path))
            .and_then(|()| fs::write(tree.path(&path), changed))
            .unwrap();
        assert!(!has(&tree.report(), Code::CheckFailed));
    }
}

#[test]
fn link_loops_and_libraries_that_need_each_other() {
    let report = Tree::ascend().link(&format!("{CANN}/compiler"), "compiler").report();
    assert!(has(&report, Code::Unreadable) && report.to_string().contains("loop"), "{report}");
    Tree::ascend()
        .library(&format!("{DRIVER}/lib64/driver/libascend_hal.so"), &["libascendcl.so"], None)
        .assert_healthy();
}

#[test]
fn no_link_leads_out_of_an_image() {
    let mut outside = Tree::empty();
    let secret = outside
        .file("/version.info", "Version=66.6.0\n")
        .path("/version.info")
        .display()
        .to_string();
    for target in [secret.clone(), "../".repeat(30) + &secret] {
        let facts = Tree::ascend().link(&format!("{DRIVER}/version.info"), &target).facts();
        assert!(!serde_json::to_string(&facts).unwrap().contains("66.6"));
    }
}

pub(crate) fn script(tree: &mut Tree, path: &str, body: &str) {
    // Written by a child, so that no thread of this process holds it open while another starts it.
    let mut writer = std::process::Command::new("sh");
    assert!(
        writer
            .args(["-c", "printf '#!/bin/sh\n%s\n' \"$1\" > \"$0\""])
            .arg(tree.path(path))
            .arg(body)
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(tree.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_hanging_tool_is_a_finding_and_an_image_s_tools_are_not_run() {
    let mut tree = Tree::nvidia();
    let mark = tree.path("/ran");
    script(&mut tree, "/bin/nvidia-smi", &format!(": > '{}'; exec /bin/sleep 60", mark.display()));
    let folder = tree.path("/bin").display().to_string();
    tree.set("PATH", &format!("/bin:{folder}")).assert_healthy();
    assert!(!mark.exists());

    let facts = Probe::new()
        .variables([("PATH", folder)])
        .time_limit(Duration::from_millis(200))
        .gather()
        .unwrap();
    assert!(has(
        &ms_envcheck::judge(&facts, &Options::new().device(Device::Gpu)),
        Code::ToolFailed
    ));
}

#[test]
fn a_chosen_check_is_not_healthy_without_evidence() {
    let only = |tree: &Tree, name| {
        ms_envcheck::judge(&tree.facts(), &Options::new().only(Check::named(name).unwrap()))
    };
    for name in ["packages", "cann-environment", "libraries"] {
        assert!(has(&only(&Tree::empty(), name), Code::NothingToCheck), "{name}");
        assert_eq!(only(&Tree::ascend(), name).verdict(), Verdict::Healthy, "{name}");
    }
    let report = only(Tree::ascend().driver("soon", ""), "ascend-driver");
    assert!(has(&report, Code::Unreadable), "{report}");
}
