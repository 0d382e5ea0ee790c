//! From facts to a report: plain functions, one for each area.
//!
//! Each check reports root causes only, and leaves to the others what they explain better. They
//! share no state, so any of them can run alone.

mod ascend_driver;
mod cann;
mod cann_environment;
mod cuda;
mod devices;
mod files;
mod libraries;
mod nvidia_driver;
mod packages;
mod python;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::facts::{Dependency, Framework, FrameworkKind};
use crate::report::Line;
use crate::text::{list, quoted};
use crate::{Code, Device, Error, Facts, Finding, Report, Severity, Table};

/// One area of a report.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    name: &'static str,
    description: &'static str,
    device: Option<Device>,
    /// Adds findings, and returns what it looked at; `None` if there was nothing.
    run: fn(&Case<'_>, &mut Vec<Finding>) -> Option<String>,
}

const ASCEND: Option<Device> = Some(Device::Ascend);
const GPU: Option<Device> = Some(Device::Gpu);
const CHECKS: [Check; 10] = [
    Check {
        name: "python",
        description: "the interpreter, and whether the frameworks run on it",
        device: None,
        run: python::check,
    },
    Check {
        name: "packages",
        description: "the frameworks' builds and the packages that they require",
        device: None,
        run: packages::check,
    },
    Check {
        name: "ascend-driver",
        description: "the driver against CANN and the firmware",
        device: ASCEND,
        run: ascend_driver::check,
    },
    Check {
        name: "nvidia-driver",
        description: "the kernel module, its libraries, and the floor of the framework's CUDA",
        device: GPU,
        run: nvidia_driver::check,
    },
    Check {
        name: "devices",
        description: "device nodes, their permissions and the chips' health",
        device: None,
        run: devices::check,
    },
    Check {
        name: "cann",
        description: "CANN against the framework, its components, and kernels for the chip",
        device: ASCEND,
        run: cann::check,
    },
    Check {
        name: "cann-environment",
        description: "the variables and Python modules that CANN needs",
        device: ASCEND,
        run: cann_environment::check,
    },
    Check {
        name: "cuda",
        description: "the CUDA runtime, cuDNN, NCCL and nvcc",
        device: GPU,
        run: cuda::check,
    },
    Check {
        name: "libraries",
        description: "missing, shadowed and damaged libraries, in the loader's order",
        device: None,
        run: libraries::check,
    },
    Check { name: "files", description: "what could not be read", device: None, run: files::check },
];

impl Check {
    /// Every check, in the order of a report.
    pub fn all() -> &'static [Self] {
        &CHECKS
    }

    /// The check with this name.
    ///
    /// # Errors
    ///
    /// When there is none.
    pub fn named(name: &str) -> Result<Self, Error> {
        let unknown = || Error::NoSuchCheck {
            name: name.to_owned(),
            known: CHECKS.map(|check| check.name).join(", "),
        };
        CHECKS.into_iter().find(|check| check.name == name).ok_or_else(unknown)
    }

    /// Its stable name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it looks at.
    pub fn description(&self) -> &'static str {
        self.description
    }
}

/// Settings for [`judge`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) device: Option<Device>,
    table: Table,
    only: Vec<Check>,
}

impl Options {
    /// All checks, with the built-in table, for the device that the machine has.
    pub fn new() -> Self {
        Self::default()
    }

    /// The device that the job needs. Its absence is then a fault.
    #[must_use]
    pub fn device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    /// Another compatibility table.
    #[must_use]
    pub fn table(mut self, table: Table) -> Self {
        self.table = table;
        self
    }

    /// Runs only this check, and any others named so.
    #[must_use]
    pub fn only(mut self, check: Check) -> Self {
        self.only.push(check);
        self
    }
}

/// Says whether the frameworks in `facts` can run, and how to mend what stands in the way.
pub fn judge(facts: &Facts, options: &Options) -> Report {
    // A check that is asked for by name says which device is meant.
    let asked = options.device.or(options.only.iter().find_map(|check| check.device));
    let device = asked.unwrap_or_else(|| facts.device());
    let case = Case {
        facts,
        table: &options.table,
        device,
        is_asked: asked.is_some(),
        runs_all: options.only.is_empty(),
    };
    let (mut lines, mut findings) = (Vec::new(), Vec::new());
    let is_chosen = |check: &&Check| match &options.only[..] {
        [] => check.device.is_none_or(|own| own == device),
        only => only.iter().any(|chosen| chosen.name == check.name),
    };
    for check in CHECKS.iter().filter(is_chosen) {
        let (case, mut own) = (Case { device: check.device.unwrap_or(device), ..case }, Vec::new());
        let found =
            catch_unwind(AssertUnwindSafe(|| (check.run)(&case, &mut own))).unwrap_or_else(|_| {
                own.push(Finding::new(
                    Code::CheckFailed,
                    Severity::Unknown,
                    format!("The check {} failed.", check.name),
                    "Report this with a snapshot.",
                ));
                None
            });
        if found.is_some() || !own.is_empty() {
            lines.push(Line { name: check.name, found: found.unwrap_or_default() });
        }
        findings.extend(own.into_iter().map(|finding| Finding { check: check.name, ..finding }));
    }
    let names = list(case.frameworks().map(Framework::to_string), "and");
    let when_healthy = match device {
        _ if !options.only.is_empty() => "The chosen checks found no fault.".to_owned(),
        Device::Cpu if !case.is_asked => {
            format!("There is no accelerator here. {names} can run on the CPU.")
        }
        Device::Ascend => format!("{names} can run on Ascend."),
        _ => format!("{names} can run on the {device}."),
    };
    Report::new(Some(device), lines, findings, when_healthy)
}

/// What every check is given.
#[derive(Clone, Copy)]
struct Case<'a> {
    facts: &'a Facts,
    table: &'a Table,
    device: Device,
    is_asked: bool,
    /// So a check can leave a symptom to the one that reports its cause.
    runs_all: bool,
}

impl<'a> Case<'a> {
    /// The frameworks that would be imported to compute on the device.
    fn frameworks(&self) -> impl Iterator<Item = &'a Framework> + use<'a> {
        let (facts, device) = (self.facts, self.device);
        let carries_npu =
            device == Device::Ascend && facts.framework(FrameworkKind::TorchNpu).is_some();
        facts.frameworks.iter().filter(move |framework| {
            framework.supports(device) || (carries_npu && framework.kind == FrameworkKind::Torch)
        })
    }

    fn dependencies(&self) -> impl Iterator<Item = (&'a Framework, &'a Dependency)> + use<'a> {
        let device = self.device;
        self.frameworks().flat_map(move |framework| {
            framework
                .loads_for(device)
                .flat_map(|load| &load.dependencies)
                .map(move |dependency| (framework, dependency))
        })
    }

    /// An image has no driver or devices until it runs, unless it is a copy of a whole machine.
    fn lacks_hardware_by_nature(&self) -> bool {
        let Facts { host, ascend, nvidia, .. } = self.facts;
        host.is_image
            && ascend.nodes.is_empty()
            && nvidia.nodes.is_empty()
            && nvidia.module.is_none()
    }

    /// The command that installs `requirements` into this environment.
    fn pip(&self, flags: &str, requirements: &[String]) -> String {
        let words: Vec<String> =
            requirements.iter().map(|requirement| quoted(requirement)).collect();
        let python =
            quoted(self.facts.python.as_ref().map_or("python3", |python| &python.executable));
        match self.facts.python.as_ref().map(|python| python.kind.as_str()) {
            Some("uv") => format!("uv pip install --python {python} {flags}{}", words.join(" ")),
            _ => format!("{python} -m pip install {flags}{}", words.join(" ")),
        }
    }

    fn reinstall(&self, framework: &Framework) -> String {
        let pin = framework.release().map(|release| format!("=={release}")).unwrap_or_default();
        self.pip("--force-reinstall ", &[format!("{}{pin}", framework.kind.module_name())])
    }
}

fn unknown_pair(message: String) -> Finding {
    let fix = "Try it with `ms-envcheck run`. If it works, add a row to a file of your own and pass it with --compat.";
    Finding::new(Code::CompatibilityUnknown, Severity::Unknown, message, fix)
}
