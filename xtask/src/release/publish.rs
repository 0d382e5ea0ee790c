//! `cargo xtask publish`: uploads crates in dependency order. Without `--execute` it only rehearses.

use anyhow::{Result, ensure};

use super::{in_dependency_order, package_flags};
use crate::process;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The crates to publish [default: all]
    crates: Vec<String>,
    /// Really upload
    #[arg(long)]
    execute: bool,
}

pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let mut members = in_dependency_order(workspace);
    for name in &options.crates {
        ensure!(
            members.iter().any(|member| member.name == *name),
            "{name} is not a published crate"
        );
    }
    members.retain(|member| options.crates.is_empty() || options.crates.contains(&member.name));
    let mut cargo = workspace.cargo(&["publish"]);
    if !options.execute {
        // `cargo xtask package` is the rehearsal of the builds.
        cargo.args(["--dry-run", "--no-verify", "--allow-dirty"]);
    }
    process::run(cargo.args(package_flags(&members)))?;
    let order: Vec<String> =
        members.iter().map(|member| format!("{} {}", member.name, member.version)).collect();
    println!(
        "{}: {}.",
        if options.execute { "Published" } else { "Nothing was uploaded; --execute would publish" },
        order.join(", ")
    );
    Ok(())
}
