//! The Rust toolchain of a release task, which need not be the workspace's own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::workspace::Workspace;

#[derive(clap::Args)]
pub(crate) struct Toolchain {
    /// A folder with bin/cargo and bin/rustc [default: rustup's]
    #[arg(long = "toolchain", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Toolchain {
    /// A command in the workspace's root that finds this toolchain first.
    pub(super) fn command(
        &self,
        workspace: &Workspace,
        program: impl AsRef<OsStr>,
    ) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(&workspace.root).env("CARGO_TARGET_DIR", self.target(workspace));
        if let Some(folder) = &self.folder {
            let (first, usual) =
                (std::path::absolute(folder)?.join("bin"), std::env::var_os("PATH"));
            let folders =
                std::iter::once(first).chain(usual.iter().flat_map(std::env::split_paths));
            // `cargo xtask` leaves its own cargo in this variable, which maturin would follow.
            command.env("PATH", std::env::join_paths(folders)?).env_remove("CARGO");
        }
        Ok(command)
    }

    /// Apart from the workspace's own builds, which another compiler or linker would throw away.
    pub(super) fn target(&self, workspace: &Workspace) -> PathBuf {
        workspace.target.join(if self.folder.is_some() { "other-toolchain" } else { "rustup" })
    }
}
