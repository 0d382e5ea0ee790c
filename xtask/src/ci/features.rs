//! Each published crate builds with no features, and with each feature alone.

use anyhow::Result;

use super::DENY_WARNINGS;
use crate::process;
use crate::workspace::Workspace;

pub(super) fn check(workspace: &Workspace) -> Result<()> {
    for member in workspace.published() {
        // Without test targets: their dependencies could switch on what the crate forgot to ask for.
        let bare =
            || workspace.cargo(&["clippy", "--package", &member.name, "--no-default-features"]);
        process::run(bare().args(DENY_WARNINGS))?;
        for feature in &member.features {
            process::run(bare().args(["--features", feature]).args(DENY_WARNINGS))?;
        }
    }
    Ok(())
}
