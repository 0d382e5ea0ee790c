use std::{fs, io};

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
fn a_final_name_never_holds_half_a_file() {
    let (folder, path) = crate::file_with("old");
    let outcome = write_file(&path, |out| {
        out.write_all(&[b'x'; 200_000])?;
        // This is what a kill at this moment would leave.
        assert_eq!(fs::read(&path)?, b"old");
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(outcome.unwrap_err().path(), Some(&*path));
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn others_cannot_read_a_profile() {
    use std::os::unix::fs::PermissionsExt;
    let root = tempfile::tempdir().unwrap();
    let folder = RankFolder::create(root.path(), None).unwrap();
    write_file(&folder.metadata(), |_| Ok(())).unwrap();
    let beyond = |path: &std::path::Path, allowed: u32| {
        fs::metadata(path).unwrap().permissions().mode() & 0o777 & !allowed
    };
    assert_eq!((beyond(folder.path(), 0o750), beyond(&folder.metadata(), 0o640)), (0, 0));
}
