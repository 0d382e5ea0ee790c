use serde::{Deserialize, Serialize};

/// What the dynamic loader would do with some libraries of a framework.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) purpose: Purpose,
    /// The files that are opened, in order.
    pub(crate) entries: Vec<String>,
    /// In the order of loading; what an earlier load brought in is not repeated.
    pub(crate) dependencies: Vec<Dependency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Import,
    Ascend,
    Gpu,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    /// File names from the entry down to the library that asks for it.
    pub(crate) chain: Vec<String>,
    pub(crate) found: Option<LibraryFile>,
    /// Why the file that was found cannot be loaded.
    pub(crate) damage: Option<String>,
    /// Symbol versions that are asked for and that the file lacks.
    pub(crate) lacks: Vec<String>,
    /// The copy that would have been loaded without the one that was found.
    pub(crate) hides: Option<LibraryFile>,
    /// For a missing library, a copy that is on no search path.
    pub(crate) elsewhere: Option<LibraryFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LibraryFile {
    pub(crate) path: String,
    pub(crate) real_path: String,
    pub(crate) route: Route,
    pub(crate) version: Option<String>,
}

/// The step of glibc's search that leads to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Route {
    Direct,
    Rpath,
    LdLibraryPath,
    Runpath,
    Cache,
    Default,
    /// torch opens its NVIDIA wheels by path when the loader fails.
    Wheel,
    /// Listed in ld.so.conf, but not in the cache.
    Uncached,
    Unreachable,
}

impl Load {
    pub(crate) fn missing(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(|dependency| dependency.found.is_none())
    }
}

impl Dependency {
    /// `libcudnn` for `libcudnn.so.9`.
    pub(crate) fn stem(&self) -> &str {
        self.name.split(".so").next().unwrap_or(&self.name)
    }

    pub(crate) fn asked_by(&self) -> String {
        self.chain.join(" -> ")
    }
}
