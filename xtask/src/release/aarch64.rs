//! `cargo xtask aarch64`: builds every crate for aarch64, and runs the tests of those with
//! processor-specific code under qemu.

use anyhow::{Context, Result};

use super::toolchain::Toolchain;
use super::{in_dependency_order, package_flags};
use crate::process;
use crate::ranks::require;
use crate::workspace::Workspace;

pub(super) const EMULATOR: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
const LINKER: &str = "aarch64-linux-gnu-gcc";
const TARGET: &str = "aarch64-unknown-linux-gnu";

pub(crate) fn run(workspace: &Workspace, toolchain: &Toolchain) -> Result<()> {
    require(&[
        (LINKER, "--version", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
        (EMULATOR[0], "--version", "qemu-user"),
    ])?;
    let cargo = |task: &str| {
        let mut cargo = toolchain.command(workspace, "cargo")?;
        cargo
            .args([task, "--locked", "--target", TARGET])
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", LINKER)
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", EMULATOR.join(" "));
        anyhow::Ok(cargo)
    };
    process::run(cargo("build")?.args(package_flags(&in_dependency_order(workspace))))
        .with_context(|| format!("this needs `rustup target add {TARGET}`, or --toolchain"))?;
    // Without `cli`: the emulator does not follow a test into the programs that it starts.
    process::run(
        cargo("test")?
            .args(["--package", "ms-tensor", "--package", "ms-profiler", "--tests"])
            .args(["--no-default-features", "--features", "ms-profiler/layer"]),
    )
}
