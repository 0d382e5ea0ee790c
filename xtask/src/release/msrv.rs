//! `cargo xtask msrv`: every published crate, with every feature, compiles on the oldest Rust that
//! it names.

use anyhow::{Context, Result, ensure};

use super::toolchain::Toolchain;
use super::{in_dependency_order, package_flags};
use crate::process;
use crate::workspace::Workspace;

const OLDEST: &str = env!("CARGO_PKG_RUST_VERSION");

pub(crate) fn run(workspace: &Workspace, toolchain: &Toolchain) -> Result<()> {
    let tool = |name| {
        let mut command = toolchain.command(workspace, name)?;
        command.env("RUSTUP_TOOLCHAIN", OLDEST);
        anyhow::Ok(command)
    };
    let version = process::stdout_of(tool("rustc")?.arg("--version")).with_context(|| {
        format!("this needs `rustup toolchain install {OLDEST}`, or --toolchain")
    })?;
    ensure!(
        version.starts_with(&format!("rustc {OLDEST}.")),
        "this needs Rust {OLDEST}, not {}",
        version.trim()
    );
    let packages = package_flags(&in_dependency_order(workspace));
    process::run(tool("cargo")?.args(["check", "--locked", "--all-features"]).args(packages))
}
