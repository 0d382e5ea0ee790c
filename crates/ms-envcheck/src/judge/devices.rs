//! Device nodes, and what the vendors' tools say of the devices.

use super::{Case, ascend_driver, nvidia_driver};
use crate::facts::{Chip, Node, Tool, file_name};
use crate::text::{list, quoted};
use crate::{Code, Device, Finding, Severity};

/// What differs between the vendors.
struct Vendor<'a> {
    nodes: &'a [Node],
    chips: &'a [Chip],
    /// A card's node is this and a number.
    card: &'static str,
    shared: &'static [&'static str],
    visible: &'static str,
    smi: Option<&'a Tool>,
    in_container: &'static str,
    on_host: &'static str,
    /// The driver's check reports a fault, of which these would be symptoms.
    has_driver_fault: bool,
}

pub(super) fn check(case: &Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
    let facts = case.facts;
    let vendor = match case.device {
        Device::Cpu if case.is_asked => return Some("the CPU, as asked".to_owned()),
        Device::Cpu => {
            findings.push(no_accelerator());
            return Some("no accelerator".to_owned());
        }
        _ if case.lacks_hardware_by_nature() => return Some("none in an image".to_owned()),
        Device::Gpu if facts.nvidia.is_wsl => return Some("a GPU through WSL".to_owned()),
        Device::Ascend => Vendor::ascend(case),
        Device::Gpu => Vendor::nvidia(case),
    };
    let cards = vendor.nodes.iter().filter(|node| vendor.is_card(node)).count();
    let fault = vendor.missing(case, cards).or_else(|| vendor.forbidden(case));
    let is_explained = fault.is_some() || vendor.has_driver_fault;
    findings.extend(vendor.smi.and_then(|smi| tool(smi, is_explained)));
    findings.extend(fault);
    findings.extend(vendor.hidden(case));
    findings.extend(vendor.chips.iter().filter_map(|chip| vendor.unhealthy(chip)));
    if cards == 0 && findings.is_empty() {
        return None;
    }
    let model = match vendor.chips {
        [] => case.device.to_string(),
        chips => list(chips.iter().map(|chip| &chip.name), "and"),
    };
    let place = if facts.host.is_container { ", in a container" } else { "" };
    Some(format!("{cards} x {model}{place}"))
}

fn no_accelerator() -> Finding {
    Finding::new(
        Code::NoAccelerator,
        Severity::Note,
        "No Ascend NPU or NVIDIA GPU was found, so only the CPU was checked.",
        "If there should be one, pass --device ascend or --device gpu to see what is missing.",
    )
}

impl<'a> Vendor<'a> {
    fn ascend(case: &Case<'a>) -> Self {
        let ascend = &case.facts.ascend;
        Self {
            nodes: &ascend.nodes,
            chips: &ascend.chips,
            card: "davinci",
            shared: &["/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"],
            visible: "ASCEND_RT_VISIBLE_DEVICES",
            smi: ascend.smi.as_ref(),
            in_container: "Start the container with --device /dev/davinci0 \
                --device /dev/davinci_manager --device /dev/devmm_svm --device /dev/hisi_hdc.",
            on_host: "Reboot so that the driver loads, and read dmesg if it does not. \
                After a kernel update, install the driver again.",
            has_driver_fault: case.runs_all && ascend_driver::is_missing(case),
        }
    }

    fn nvidia(case: &Case<'a>) -> Self {
        Self {
            nodes: &case.facts.nvidia.nodes,
            chips: &[],
            card: "nvidia",
            // On a host, CUDA makes the node for unified memory when it first needs it.
            shared: match case.facts.host.is_container {
                true => &["/dev/nvidiactl", "/dev/nvidia-uvm"],
                false => &["/dev/nvidiactl"],
            },
            visible: "CUDA_VISIBLE_DEVICES",
            smi: case.facts.nvidia.smi.as_ref(),
            in_container: "Start the container with --gpus all.",
            on_host: "Run sudo nvidia-modprobe -u -c 0.",
            has_driver_fault: case.runs_all && nvidia_driver::fault(case).is_some(),
        }
    }

    fn hidden(&self, case: &Case<'_>) -> Option<Finding> {
        let (name, value) = (self.visible, &case.facts.variables.get(self.visible)?.value);
        let message = format!("{name}={value:?} hides every device.");
        matches!(value.trim(), "" | "-1")
            .then(|| Finding::error(Code::DeviceHidden, message, format!("unset {name}")))
    }

    fn unhealthy(&self, Chip { card, health, .. }: &Chip) -> Option<Finding> {
        let severity = match health.as_str() {
            "OK" => return None,
            "Critical" => Severity::Error,
            _ => Severity::Warning,
        };
        let message = format!("Card {card} reports the health {health}.");
        let fix = format!("npu-smi info -t health -i {card} -c 0");
        let finding = Finding::new(Code::DeviceUnhealthy, severity, message, fix);
        Some(finding.citing(self.smi.map(|smi| &smi.path)))
    }

    fn is_card(&self, node: &Node) -> bool {
        file_name(&node.path)
            .strip_prefix(self.card)
            .is_some_and(|number| number.parse::<u32>().is_ok())
    }

    fn missing(&self, case: &Case<'_>, cards: usize) -> Option<Finding> {
        let absent =
            self.shared.iter().filter(|path| self.nodes.iter().all(|node| node.path != **path));
        let paths: Vec<String> = (cards == 0)
            .then(|| format!("/dev/{}0", self.card))
            .into_iter()
            .chain(absent.map(|path| (*path).to_owned()))
            .collect();
        let is_container = case.facts.host.is_container;
        let message = format!(
            "{} lacks {}.",
            if is_container { "This container" } else { "This machine" },
            list(&paths, "and")
        );
        let fix = if is_container {
            self.in_container.to_owned()
        } else {
            format!("{} If this is a container: {}", self.on_host, self.in_container)
        };
        let is_symptom = self.has_driver_fault && self.nodes.is_empty();
        (!paths.is_empty() && !is_symptom)
            .then(|| Finding::error(Code::DeviceMissing, message, fix).citing(&paths))
    }

    /// A scheduler may open only some cards to a job, so one is enough.
    fn forbidden(&self, case: &Case<'_>) -> Option<Finding> {
        let has_card = self.nodes.iter().any(|node| self.is_card(node) && node.is_accessible);
        let closed = self
            .nodes
            .iter()
            .filter(|node| !(node.is_accessible || (has_card && self.is_card(node))));
        let paths: Vec<&String> = closed.map(|node| &node.path).collect();
        let group = match &case.facts.ascend.group {
            Some(group) if case.device == Device::Ascend => quoted(group),
            _ => format!("\"$(stat -c %G {})\"", quoted(paths.first()?)),
        };
        let (message, fix) = (
            format!("This user may not open {}.", list(&paths, "and")),
            format!("sudo usermod -aG {group} \"$USER\", then log in again."),
        );
        (!paths.is_empty())
            .then(|| Finding::error(Code::DeviceForbidden, message, fix).citing(paths))
    }
}

fn tool(smi: &Tool, is_explained: bool) -> Option<Finding> {
    let name = file_name(&smi.path);
    let fix = "Read dmesg for errors of the driver or a card. A reboot often frees a stuck driver.";
    let finding = match &smi.failure {
        _ if smi.timed_out => Finding::new(
            Code::ToolFailed,
            Severity::Unknown,
            format!("{name} did not answer in time; the driver may be stuck."),
            fix,
        ),
        // Its own libraries are found through CANN's variables, which have their own check.
        Some(failure) if failure.contains("loading shared libraries") => Finding::new(
            Code::ToolFailed,
            Severity::Warning,
            format!("{name} cannot start: {failure}"),
            "eval \"$(ms-envcheck env)\"",
        ),
        Some(failure) if !is_explained => Finding::error(
            Code::ToolFailed,
            format!("{name} cannot reach the devices: {failure}"),
            fix,
        ),
        _ => return None,
    };
    Some(finding.citing([&smi.path]))
}
