//! The hardware that a figure belongs to.

use std::env::consts::{ARCH, OS};
use std::{fs, thread};

/// One line with the processor, the cores that this process may use, the memory and the system.
pub(crate) fn describe_machine() -> String {
    let processor = proc_field("/proc/cpuinfo", "model name");
    let cores = thread::available_parallelism().ok().map(|cores| format!("{cores} usable cores"));
    let memory = proc_field("/proc/meminfo", "MemTotal")
        .and_then(|total| total.strip_suffix(" kB")?.parse::<f64>().ok())
        .map(|kib| format!("{:.0} GiB of memory", kib / (1024.0 * 1024.0)));
    let known = [processor, cores, memory, Some(format!("{OS} {ARCH}"))];
    known.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}
