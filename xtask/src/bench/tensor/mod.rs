//! ms-tensor's kernels beside numpy, torch and MindSpore, and its program on large files.

mod files;
mod kernels;

use anyhow::Result;

use super::harness::{Bench, Report};

pub(super) fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    kernels::compare(bench, report)?;
    let program = bench.workspace.release_program("ms-tensor")?;
    files::convert_large(bench, report, &program)?;
    files::against_mindspore(bench, report, &program)
}
