//! From facts to a report: plain functions, one for each area.
//!
//! Each check reports root causes only, and leaves to the others what they explain better. They
//! share no state, so any of them can run alone.

mod ascend_driver;
mod cann;
mod cann_environment;
mod cann_frameworks;
mod cann_kernels;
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
const FILES: &str = "files";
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
    Check { name: FILES, description: "what could not be read", device: None, run: files::check },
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

    /// Runs it. Neither a panic nor a chosen check with nothing to look at passes as healthy.
    fn apply(&self, case: Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
        let case = Case { device: self.device.unwrap_or(case.device), ..case };
        let (code, outcome, fix) =
            match catch_unwind(AssertUnwindSafe(|| (self.run)(&case, findings))) {
                Ok(None) if !case.runs_all && findings.is_empty() && self.name != FILES => (
                    Code::NothingToCheck,
                    "found nothing to look at",
                    "Run all the checks to see what is missing.",
                ),
                Ok(found) => return found,
                Err(_) => (Code::CheckFailed, "failed", "Report this with a snapshot."),
            };
        let message = format!("The check {} {outcome}.", self.name);
        findings.push(Finding::new(code, Severity::Unknown, message, fix));
        None
    }
}

/// Settings for [`judge`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) device: Option<Device>,
    table: Table,
    pub(crate) only: Vec<Check>,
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

    /// Runs only this check, and any others named so. Files that could not be read are still reported.
    #[must_use]
    pub fn only(mut self, check: Check) -> Self {
        self.only.push(check);
        self
    }
}

/// Says whether the frameworks in `facts` can run, and how to mend what stands in the way.
///
/// ```
/// use ms_envcheck::{Check, Device, Options, Probe, judge};
///
/// let options = Options::new().device(Device::Cpu).only(Check::named("python")?);
/// let report = judge(&Probe::new().gather()?, &options);
/// println!("{}: {}", report.verdict().as_str(), report.summary());
/// # Ok::<(), ms_envcheck::Error>(())
/// ```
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
    let is_chosen = |check: &&Check| match &options.only[..] {
        [] => check.device.is_none_or(|own| own == device),
        // What could not be read may be just what a chosen check needs.
        only => check.name == FILES || only.iter().any(|chosen| chosen.name == check.name),
    };
    let (mut lines, mut findings) = (Vec::new(), Vec::new());
    for check in CHECKS.iter().filter(is_chosen) {
        let mut own = Vec::new();
        let found = check.apply(case, &mut own);
        if found.is_some() || !own.is_empty() {
            lines.push(Line { name: check.name, found: found.unwrap_or_default() });
        }
        findings.extend(own.into_iter().map(|finding| Finding { check: check.name, ..finding }));
    }
    Report::new(Some(device), lines, findings, case.summary_when_healthy())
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

    fn summary_when_healthy(&self) -> String {
        let names = list(self.frameworks().map(Framework::to_string), "and");
        match self.device {
            _ if !self.runs_all => "The chosen checks found no fault.".to_owned(),
            Device::Cpu if !self.is_asked => {
                format!("There is no accelerator here. {names} can run on the CPU.")
            }
            Device::Ascend => format!("{names} can run on Ascend."),
            device => format!("{names} can run on the {device}."),
        }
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
