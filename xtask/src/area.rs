//! Running a task for one area of the project, or for all of them.

use anyhow::{Result, ensure};

/// Runs the area called `wanted`, or every area. One that fails does not hide the others' results.
pub(crate) fn run_selected<Job>(
    areas: &[(&str, Job)],
    wanted: Option<&str>,
    mut run: impl FnMut(&str, &Job) -> Result<()>,
) -> Result<()> {
    let names: Vec<&str> = areas.iter().map(|(name, _)| *name).collect();
    if let Some(wanted) = wanted {
        ensure!(names.contains(&wanted), "no area `{wanted}`; choose from: {}", names.join(", "));
    }
    let mut failed = Vec::new();
    for (name, job) in areas.iter().filter(|(name, _)| wanted.is_none_or(|only| only == *name)) {
        println!("\n## {name}\n");
        if let Err(error) = run(name, job) {
            eprintln!("{name}: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(wanted: Option<&str>) -> (Vec<String>, Result<(), String>) {
        let mut ran = Vec::new();
        let result = run_selected(&[("bad", false), ("good", true)], wanted, |name, &passes| {
            ran.push(name.to_owned());
            ensure!(passes);
            Ok(())
        });
        (ran, result.map_err(|error| error.to_string()))
    }

    #[test]
    fn a_failure_is_reported_after_all_areas_ran() {
        assert_eq!(outcome(None), (vec!["bad".into(), "good".into()], Err("failed: bad".into())));
    }

    #[test]
    fn a_name_selects_one_area_and_must_exist() {
        assert_eq!(outcome(Some("good")), (vec!["good".into()], Ok(())));
        assert_eq!(outcome(Some("x")), (vec![], Err("no area `x`; choose from: bad, good".into())));
    }
}
