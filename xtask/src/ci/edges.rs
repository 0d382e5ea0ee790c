//! Crates are used and kept one by one, so they may depend on each other only as listed here.

use anyhow::{Result, ensure};

use crate::workspace::Workspace;

/// Each pair is a crate and its dependency.
const ALLOWED_EDGES: &[(&str, &str)] =
    &[("ms-profiler", "ms-profiler-io"), ("ms-profiler-report", "ms-profiler-io")];

pub(super) fn check(workspace: &Workspace) -> Result<()> {
    let forbidden = forbidden_edges(workspace);
    ensure!(
        forbidden.is_empty(),
        "dependencies between crates that docs/architecture.md does not allow: {}",
        forbidden.join(", ")
    );
    eprintln!("The crates depend on each other only as allowed.");
    Ok(())
}

fn forbidden_edges(workspace: &Workspace) -> Vec<String> {
    let is_member = |name: &str| workspace.members.iter().any(|member| member.name == name);
    workspace
        .published()
        .flat_map(|from| from.dependencies.iter().map(|to| (from.name.as_str(), to.as_str())))
        .filter(|&(from, to)| from != to && is_member(to) && !ALLOWED_EDGES.contains(&(from, to)))
        .map(|(from, to)| format!("{from} -> {to}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Member;

    fn member(name: &str, published: bool, dependencies: &[&str]) -> Member {
        let dependencies = dependencies.iter().map(|&name| name.to_owned()).collect();
        Member { name: name.to_owned(), published, dependencies, ..Member::default() }
    }

    #[test]
    fn only_unlisted_edges_from_published_crates_are_forbidden() {
        let members = vec![
            member("ms-profiler", true, &["ms-profiler-io", "serde"]),
            member("ms-profiler-io", true, &["ms-profiler"]),
            member("tests", false, &["ms-profiler", "ms-profiler-io"]),
        ];
        let workspace = Workspace { root: ".".into(), target: "target".into(), members };
        assert_eq!(forbidden_edges(&workspace), ["ms-profiler-io -> ms-profiler"]);
    }
}
