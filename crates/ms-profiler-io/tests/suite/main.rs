//! The public API, on small files.

mod folders;
mod records;
mod tables;
mod times;
mod traces;

use std::io::Write;
use std::path::PathBuf;

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

/// A file that lives as long as the returned folder.
fn file_with(content: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, content).unwrap();
    (folder, path)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}
