//! `cargo xtask msrv` and `cargo xtask aarch64`: the builds that need another toolchain.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{in_dependency_order, package_flags};
use crate::process;
use crate::ranks::require;
use crate::workspace::Workspace;

const AARCH64: &str = "aarch64-unknown-linux-gnu";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A folder with bin/cargo and bin/rustc [default: rustup's]
    #[arg(long, value_name = "DIR")]
    toolchain: Option<PathBuf>,
}

impl Options {
    fn tool(&self, workspace: &Workspace, name: &str, release: Option<&str>) -> Result<Command> {
        let mut command = Command::new(name);
        // Another compiler would throw the workspace's own builds away.
        command
            .current_dir(&workspace.root)
            .env("CARGO_TARGET_DIR", workspace.target.join("other-toolchain"));
        if let Some(folder) = &self.toolchain {
            let usual = std::env::var_os("PATH").unwrap_or_default();
            let folders = [std::path::absolute(folder)?.join("bin")]
                .into_iter()
                .chain(std::env::split_paths(&usual));
            command.env("PATH", std::env::join_paths(folders)?);
        } else if let Some(release) = release {
            command.env("RUSTUP_TOOLCHAIN", release);
        }
        Ok(command)
    }
}

/// Every published crate, with every feature, compiles on the oldest Rust that it names.
pub(crate) fn msrv(workspace: &Workspace, options: &Options) -> Result<()> {
    let oldest = env!("CARGO_PKG_RUST_VERSION");
    let version =
        process::stdout_of(options.tool(workspace, "rustc", Some(oldest))?.arg("--version"))
            .with_context(|| {
                format!("this needs `rustup toolchain install {oldest}`, or --toolchain")
            })?;
    ensure!(
        version.starts_with(&format!("rustc {oldest}.")),
        "this needs Rust {oldest}, not {}",
        version.trim()
    );
    let mut cargo = options.tool(workspace, "cargo", Some(oldest))?;
    process::run(
        cargo
            .args(["check", "--locked", "--all-features"])
            .args(package_flags(&in_dependency_order(workspace))),
    )
}

/// Builds every crate for aarch64, and runs the tests of those with processor-specific code under qemu.
pub(crate) fn aarch64(workspace: &Workspace, options: &Options) -> Result<()> {
    require(&[
        ("aarch64-linux-gnu-gcc", "--version", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
        ("qemu-aarch64", "--version", "qemu-user"),
    ])?;
    let cargo = |task: &str| {
        let mut cargo = options.tool(workspace, "cargo", None)?;
        cargo.args([task, "--locked", "--target", AARCH64]);
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
        cargo.env(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
            "qemu-aarch64 -L /usr/aarch64-linux-gnu",
        );
        anyhow::Ok(cargo)
    };
    process::run(cargo("build")?.args(package_flags(&in_dependency_order(workspace))))
        .with_context(|| format!("this needs `rustup target add {AARCH64}`, or --toolchain"))?;
    // Without `cli`: the emulator does not follow a test into the programs that it starts.
    process::run(cargo("test")?.args([
        "--package",
        "ms-tensor",
        "--package",
        "ms-profiler",
        "--no-default-features",
        "--features",
        "ms-profiler/layer",
        "--tests",
    ]))
}
