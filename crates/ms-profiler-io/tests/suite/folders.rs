use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use ms_profiler_io::{RankFolder, find_profiles, write_file};

#[test]
fn folders_are_unique_and_found_under_any_name() {
    let root = tempfile::tempdir().unwrap();
    let output = root.path().join("lr=0.1/données");
    let made: Vec<_> =
        (0..20).map(|_| RankFolder::create(&output, Some("w_1.x")).unwrap()).collect();
    fs::rename(made[0].path(), root.path().join("renamed")).unwrap();
    fs::write(root.path().join("rank3.json.gz"), "").unwrap();
    let found = find_profiles(&[root.path(), &made[1].output(), &root.path().join("absent")]);
    assert_eq!((found.folders.len(), found.files.len(), found.problems.len()), (20, 1, 1));
    assert!(RankFolder::create(&output, Some("../up")).is_err());
    assert!(RankFolder::create(&output, Some(&"w".repeat(219))).is_ok());
}

#[test]
fn naming_a_file_brings_in_no_profile_beside_it() {
    let downloads = tempfile::tempdir().unwrap();
    let trace = downloads.path().join("trace_view.json");
    fs::write(&trace, "[]").unwrap();
    RankFolder::create(&downloads, None).unwrap();
    assert_eq!(find_profiles(&[&trace]).folders.len(), 1);
    assert_eq!(find_profiles(&[trace.as_path(), downloads.path()]).folders.len(), 2);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let (folder, path) = crate::file_with("old");
    let outcome = write_file(&path, |out| {
        out.write_all(&[b'x'; 200_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(outcome.unwrap_err().path(), Some(&*path));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Runs itself as a child, which stands still in mid-write until it is killed.
#[test]
fn a_kill_in_mid_write_leaves_the_old_file() {
    const TARGET: &str = "FILE_TO_BE_KILLED_IN";
    const SIGNAL: &str = "half is written";
    const HALF: usize = 200_000;
    if let Some(path) = env::var_os(TARGET) {
        let outcome = write_file(path, |out| {
            out.write_all(&[b'x'; HALF])?;
            out.flush()?;
            println!("{SIGNAL}");
            // Ends only if the parent dies first.
            io::stdin().read_to_end(&mut Vec::new()).map(drop)
        });
        panic!("the child was not killed: {outcome:?}");
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    fs::write(&path, "old").unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "folders::a_kill_in_mid_write_leaves_the_old_file", "--nocapture"])
        .env(TARGET, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let is_writing = lines.any(|line| line.unwrap().ends_with(SIGNAL));
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success() && is_writing);

    let size = |entry: io::Result<fs::DirEntry>| entry.unwrap().metadata().unwrap().len();
    let mut sizes: Vec<u64> = fs::read_dir(folder.path()).unwrap().map(size).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [3, HALF as u64], "the old file and the hidden half");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(find_profiles(&[folder.path()]).files, [path]);
}

#[test]
fn errors_say_what_could_not_be_done_to_which_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("absent/file");
    for (action, error) in [
        ("open", find_profiles(&[&path]).problems.remove(0)),
        ("open", ms_profiler_io::Metadata::read(&path).unwrap_err()),
        ("write", write_file(&path, |_| Ok(())).unwrap_err()),
    ] {
        let start = format!("cannot {action} {}: ", path.display());
        assert!(error.to_string().starts_with(&start), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn others_cannot_read_a_profile() {
    use std::os::unix::fs::PermissionsExt;
    let root = tempfile::tempdir().unwrap();
    let folder = RankFolder::create(root.path(), None).unwrap();
    write_file(folder.metadata(), |_| Ok(())).unwrap();
    let beyond = |path: &std::path::Path, allowed: u32| {
        fs::metadata(path).unwrap().permissions().mode() & 0o777 & !allowed
    };
    assert_eq!((beyond(folder.path(), 0o750), beyond(&folder.metadata(), 0o640)), (0, 0));
}
