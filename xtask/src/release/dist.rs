//! `cargo xtask dist`: an archive of the programs, and a wheel of each.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::main_jobs;
use super::package::{Unpacked, cargo_outside};
use crate::folder::make_empty;
use crate::workspace::{Member, Workspace};
use crate::{process, venv};

const MATURIN: &str = "maturin>=1.9,<2";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Also install each program from its wheel, its packaged crate and the last commit's git URL, and run it
    #[arg(long)]
    verify: bool,
}

pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let programs: Vec<&Member> = workspace
        .published()
        .filter(|member| member.features.iter().any(|feature| feature == "cli"))
        .collect();
    let out = workspace.target.join("dist");
    make_empty(&out)?;
    let name = format!("ms-tools-{}-{}", std::env::consts::ARCH, std::env::consts::OS);
    let staged = TempDir::new()?;
    let folder = staged.path().join(&name);
    fs::create_dir_all(&folder).and_then(|()| fs::create_dir_all(&out))?;
    for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        fs::copy(workspace.root.join(file), folder.join(file))?;
    }

    let maturin =
        venv::ensure(&workspace.target.join("maturin"), &[MATURIN])?.with_file_name("maturin");
    for Member { name, .. } in &programs {
        let mut build = Command::new(&maturin);
        build
            .current_dir(workspace.root.join("crates").join(name))
            .env("CARGO_TARGET_DIR", &workspace.target);
        process::run(
            build.args(["build", "--release", "--locked", "--bindings", "bin", "--out"]).arg(&out),
        )?;
        fs::copy(workspace.release_program(name)?, folder.join(name))?;
    }
    process::run(
        Command::new("tar")
            .arg("-czf")
            .arg(out.join(format!("{name}.tar.gz")))
            .arg("-C")
            .arg(staged.path())
            .arg(&name),
    )?;
    println!("The archive and the wheels are in {}.", out.display());
    if options.verify {
        main_jobs::run(workspace, &folder, "the archive")?;
        verify(workspace, &programs, &out)?;
    }
    Ok(())
}

fn verify(workspace: &Workspace, programs: &[&Member], wheels: &Path) -> Result<()> {
    let outside = TempDir::new()?;
    let names: Vec<&str> = programs.iter().map(|member| member.name.as_str()).collect();
    let wheels = wheels.to_string_lossy();
    let pip_arguments = [&["--no-index", "--find-links", &wheels], &names[..]].concat();
    venv::ensure(&outside.path().join("wheels"), &pip_arguments)?;
    main_jobs::run(workspace, &outside.path().join("wheels/bin"), "wheels")?;

    // Unoptimised, since only the way of installing is in question.
    let unpacked = Unpacked::new(workspace)?;
    for program in programs {
        process::run(
            unpacked
                .cargo(program, "install")
                .args(["--debug", "--path", ".", "--root"])
                .arg(outside.path().join("crates")),
        )?;
    }
    main_jobs::run(workspace, &outside.path().join("crates/bin"), "packaged crates")?;

    let url = format!("file://{}", workspace.root.display());
    let mut install = cargo_outside(workspace, outside.path(), "install");
    process::run(
        install.args(["--debug", "--locked", "--git", &url, "--root", "git"]).args(&names),
    )?;
    main_jobs::run(workspace, &outside.path().join("git/bin"), "a git URL")
}
