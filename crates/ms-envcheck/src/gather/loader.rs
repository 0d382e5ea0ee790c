//! Follows dependencies as glibc's loader does: breadth first, each name once, and through RPATH,
//! LD_LIBRARY_PATH, RUNPATH, the cache and the default folders.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::inventory::Inventory;
use super::root::Root;
use super::{elf, ld_cache};
use crate::Facts;
use crate::facts::{Dependency, LibraryFile, Load, Purpose, Route, file_name, parent};

const DEFAULT_FOLDERS: [&str; 8] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];
const MAX_OBJECTS: usize = 1 << 12;

type Parsed = Rc<Result<elf::Library, String>>;

pub(super) struct Loader<'a> {
    root: &'a Root,
    inventory: &'a Inventory<'a>,
    library_path: Vec<String>,
    cache: Option<HashMap<String, Vec<String>>>,
    configured: Vec<String>,
    /// By real path.
    parsed: RefCell<HashMap<String, Parsed>>,
}

/// What one process has loaded so far.
#[derive(Clone, Default)]
pub(super) struct Process {
    objects: Vec<Object>,
    /// Names, sonames and real paths; `None` for a name that was not found.
    known: HashMap<String, Option<usize>>,
    has_executable: bool,
    pub(super) opens_wheels: bool,
}

#[derive(Clone)]
struct Object {
    file: LibraryFile,
    elf: Parsed,
    asked_by: Option<usize>,
}

impl Object {
    fn library(&self) -> Option<&elf::Library> {
        self.elf.as_ref().as_ref().ok()
    }

    /// The loader ignores the RPATH of an object that has a RUNPATH too.
    fn rpath(&self) -> Vec<String> {
        let library = self.library().filter(|library| library.runpath.is_none());
        self.folders(library.and_then(|library| library.rpath.as_deref()).unwrap_or_default())
    }

    fn runpath(&self) -> Option<Vec<String>> {
        Some(self.folders(self.library()?.runpath.as_ref()?))
    }

    fn folders(&self, list: &str) -> Vec<String> {
        let origin = parent(&self.file.path);
        let entries = list.split(':').filter(|entry| !entry.is_empty());
        entries.map(|entry| entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)).collect()
    }
}

impl<'a> Loader<'a> {
    pub(super) fn new(root: &'a Root, facts: &Facts, inventory: &'a Inventory<'a>) -> Self {
        let entries = facts
            .variable("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(|variable| variable.value.split([':', ';']));
        // An empty entry is the job's working folder, which is not known here.
        let library_path = entries
            .filter(|entry| !entry.is_empty())
            .map(|entry| entry.trim_end_matches('/').to_owned())
            .collect();
        Self {
            root,
            inventory,
            library_path,
            cache: ld_cache::read(root),
            configured: ld_cache::configured_folders(root),
            parsed: RefCell::default(),
        }
    }

    pub(super) fn system_folders(&self) -> impl Iterator<Item = &str> {
        self.library_path.iter().chain(&self.configured).map(String::as_str).chain(DEFAULT_FOLDERS)
    }

    /// A process that has started `executable`, whose RPATH applies to all that it loads later.
    pub(super) fn start(&self, executable: &str) -> Process {
        let mut process = Process::default();
        if let Some(real) = self.root.resolve(executable).filter(|real| self.parse(real).is_ok()) {
            self.load(&mut process, Purpose::Import, vec![real]);
            process.has_executable = true;
            // What the interpreter lacks is reported when a framework asks for it too.
            process.known.retain(|_, object| object.is_some());
        }
        process
    }

    /// What `dlopen(name)` finds from a library without search paths of its own.
    pub(super) fn find(&self, name: &str) -> Option<LibraryFile> {
        self.search(&Process::default(), None, name).next()
    }

    pub(super) fn load(
        &self,
        process: &mut Process,
        purpose: Purpose,
        entries: Vec<String>,
    ) -> Load {
        let mut dependencies = Vec::new();
        for entry in &entries {
            let mut queue = VecDeque::from([(entry.clone(), None)]);
            let first_new = process.objects.len();
            while let Some((name, asked_by)) =
                queue.pop_front().filter(|_| process.objects.len() < MAX_OBJECTS)
            {
                let next = process.objects.len();
                dependencies.extend(self.add(process, name, asked_by));
                let needed = process
                    .objects
                    .get(next)
                    .and_then(Object::library)
                    .into_iter()
                    .flat_map(|library| &library.needed);
                queue.extend(needed.map(|name| (name.clone(), Some(next))));
            }
            for asker in first_new..process.objects.len() {
                self.check_versions(process, asker, &mut dependencies);
            }
        }
        Load { purpose, entries, dependencies }
    }

    /// Loads `name` unless the process has it.
    fn add(
        &self,
        process: &mut Process,
        name: String,
        asked_by: Option<usize>,
    ) -> Option<Dependency> {
        if process.known.contains_key(&name) {
            return None;
        }
        let mut copies = self.search(process, asked_by, &name);
        let found = copies.next();
        let hides =
            found.as_ref().filter(|file| file.route == Route::LdLibraryPath).and_then(|file| {
                let others: Vec<LibraryFile> =
                    copies.by_ref().filter(|other| other.real_path != file.real_path).collect();
                others
                    .iter()
                    .find(|other| matches!(other.route, Route::Runpath | Route::Wheel))
                    .or(others.first())
                    .cloned()
            });
        drop(copies);
        let mut dependency = Dependency {
            name: file_name(&name).to_owned(),
            chain: process.chain(asked_by),
            hides,
            ..Dependency::default()
        };
        let Some(file) = found else {
            let uncached = self.configured.iter().find_map(|folder| {
                self.inventory.file(&format!("{folder}/{name}"), Route::Uncached)
            });
            dependency.elsewhere = uncached.or_else(|| self.inventory.find(&name));
            process.known.insert(name, None);
            return Some(dependency);
        };
        if let Some(&same) = process.known.get(&file.real_path) {
            process.known.insert(name, same);
            return None;
        }
        let object = Object { elf: self.parse(&file.real_path), file: file.clone(), asked_by };
        let soname = object.library().and_then(|library| library.soname.clone());
        process.known.extend(
            [name, file.real_path.clone()]
                .into_iter()
                .chain(soname)
                .map(|key| (key, Some(process.objects.len()))),
        );
        dependency.damage = object.elf.as_ref().as_ref().err().cloned();
        process.objects.push(object);
        Some(Dependency { found: Some(file), ..dependency })
    }

    /// Every file that could be `name`, in the loader's order.
    fn search<'s>(
        &'s self,
        process: &Process,
        asked_by: Option<usize>,
        name: &'s str,
    ) -> impl Iterator<Item = LibraryFile> + use<'s, 'a> {
        // A file for another processor is passed over; a damaged one stops the loader.
        let asker = asked_by.and_then(|object| process.objects[object].library());
        let machine = asker.map(|library| library.machine);
        let fits = move |file: &LibraryFile| match &*self.parse(&file.real_path) {
            Ok(library) => {
                machine.map_or(library.machine != 0, |machine| library.machine == machine)
            }
            Err(_) => true,
        };
        let paths = self.paths_to_try(process, asked_by, name);
        paths.into_iter().filter_map(|(route, path)| self.inventory.file(&path, route)).filter(fits)
    }

    fn paths_to_try(
        &self,
        process: &Process,
        asked_by: Option<usize>,
        name: &str,
    ) -> Vec<(Route, String)> {
        if name.contains('/') {
            return vec![(Route::Direct, name.to_owned())];
        }
        let under = |route, folders: &[String]| -> Vec<(Route, String)> {
            folders.iter().map(|folder| (route, format!("{folder}/{name}"))).collect()
        };
        let runpath = asked_by.and_then(|object| process.objects[object].runpath());
        let mut paths = Vec::new();
        // RPATH is inherited from all who asked, but a RUNPATH switches it off.
        if runpath.is_none() {
            let executable = process.has_executable.then_some(0);
            for object in process.ancestors(asked_by).chain(executable) {
                paths.extend(under(Route::Rpath, &process.objects[object].rpath()));
            }
        }
        paths.extend(under(Route::LdLibraryPath, &self.library_path));
        paths.extend(under(Route::Runpath, &runpath.unwrap_or_default()));
        match &self.cache {
            Some(cache) => paths.extend(
                cache.get(name).into_iter().flatten().map(|path| (Route::Cache, path.clone())),
            ),
            // An image may get its cache only when it starts.
            None => paths.extend(under(Route::Cache, &self.configured)),
        }
        paths.extend(DEFAULT_FOLDERS.map(|folder| (Route::Default, format!("{folder}/{name}"))));
        if process.opens_wheels {
            paths.extend(under(Route::Wheel, &self.inventory.wheel_folders));
        }
        paths
    }

    fn check_versions(&self, process: &Process, asker: usize, dependencies: &mut Vec<Dependency>) {
        let Some(library) = process.objects[asker].library() else { return };
        for (name, version) in &library.needs_versions {
            let Some(&Some(provider)) = process.known.get(name) else { continue };
            let provider = &process.objects[provider];
            // The loader lets a library that defines no versions pass.
            if provider.library().is_none_or(|library| {
                library.defines_versions.is_empty() || library.defines_versions.contains(version)
            }) {
                continue;
            }
            let place = dependencies
                .iter()
                .position(|dependency| dependency.name == *name)
                .unwrap_or_else(|| {
                    dependencies.push(Dependency {
                        name: name.clone(),
                        found: Some(provider.file.clone()),
                        ..Dependency::default()
                    });
                    dependencies.len() - 1
                });
            let dependency = &mut dependencies[place];
            if dependency.lacks.is_empty() {
                let defines = |file: &LibraryFile| {
                    self.parse(&file.real_path)
                        .as_ref()
                        .as_ref()
                        .is_ok_and(|other| other.defines_versions.contains(version))
                };
                (dependency.chain, dependency.hides) = (
                    process.chain(Some(asker)),
                    self.search(process, Some(asker), name).find(defines),
                );
            }
            if !dependency.lacks.contains(version) {
                dependency.lacks.push(version.clone());
            }
        }
    }

    fn parse(&self, real_path: &str) -> Parsed {
        let read = || {
            Rc::new(
                self.root.file(real_path).map_err(|error| error.to_string()).and_then(elf::read),
            )
        };
        Rc::clone(self.parsed.borrow_mut().entry(real_path.to_owned()).or_insert_with(read))
    }
}

impl Process {
    fn ancestors(&self, first: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(first, |&object| self.objects[object].asked_by)
    }

    fn chain(&self, last: Option<usize>) -> Vec<String> {
        let mut names: Vec<String> = self
            .ancestors(last)
            .map(|object| file_name(&self.objects[object].file.path).to_owned())
            .collect();
        names.reverse();
        names
    }
}
