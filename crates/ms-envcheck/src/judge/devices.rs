//! Device nodes, and what the vendors' tools say of the devices.

use super::{Case, ascend_driver, nvidia_driver};
use crate::facts::{Node, Tool, file_name};
use crate::text::{list, quoted};
use crate::{Code, Device, Finding, Severity};

/// What differs between the vendors.
struct Kind<'a> {
    nodes: &'a [Node],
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
    let kind = match case.device {
        Device::Cpu if case.is_asked => return Some("the CPU, as asked".to_owned()),
        Device::Cpu => {
            let (message, fix) = (
                "No Ascend NPU or NVIDIA GPU was found, so only the CPU was checked.",
                "If there should be one, pass --device ascend or --device gpu to see what is missing.",
            );
            findings.push(Finding::new(Code::NoAccelerator, Severity::Note, message, fix));
            return Some("no accelerator".to_owned());
        }
        _ if case.lacks_hardware_by_nature() => return Some("none in an image".to_owned()),
        Device::Gpu if facts.nvidia.is_wsl => return Some("a GPU through WSL".to_owned()),
        Device::Ascend => Kind {
            nodes: &facts.ascend.nodes,
            card: "davinci",
            shared: &["/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"],
            visible: "ASCEND_RT_VISIBLE_DEVICES",
            smi: facts.ascend.smi.as_ref(),
            in_container: "Start the container with --device /dev/davinci0 --device /dev/davinci_manager --device /dev/devmm_svm --device /dev/hisi_hdc.",
            on_host: "Reboot so that the driver loads, and read dmesg if it does not. After a kernel update, install the driver again.",
            has_driver_fault: case.runs_all && ascend_driver::is_missing(case),
        },
        Device::Gpu => Kind {
            nodes: &facts.nvidia.nodes,
            card: "nvidia",
            // On a host, CUDA makes the node for unified memory when it first needs it.
            shared: if facts.host.is_container {
                &["/dev/nvidiactl", "/dev/nvidia-uvm"]
            } else {
                &["/dev/nvidiactl"]
            },
            visible: "CUDA_VISIBLE_DEVICES",
            smi: facts.nvidia.smi.as_ref(),
            in_container: "Start the container with --gpus all.",
            on_host: "Run sudo nvidia-modprobe -u -c 0.",
            has_driver_fault: case.runs_all && nvidia_driver::fault(case).is_some(),
        },
    };
    let cards = kind.nodes.iter().filter(|node| kind.is_card(node)).count();
    let fault = kind.missing(case, cards).or_else(|| kind.forbidden(case));
    findings.extend(kind.smi.and_then(|smi| tool(smi, fault.is_some() || kind.has_driver_fault)));
    findings.extend(fault);
    if let Some(variable) = facts
        .variables
        .get(kind.visible)
        .filter(|variable| matches!(variable.value.trim(), "" | "-1"))
    {
        let message = format!("{}={:?} hides every device.", kind.visible, variable.value);
        findings.push(Finding::error(
            Code::DeviceHidden,
            message,
            format!("unset {}", kind.visible),
        ));
    }
    let chips = facts.ascend.chips.iter().filter(|_| case.device == Device::Ascend);
    for chip in chips.clone().filter(|chip| chip.health != "OK") {
        let severity = if chip.health == "Critical" { Severity::Error } else { Severity::Warning };
        let (message, fix) = (
            format!("Card {} reports the health {}.", chip.card, chip.health),
            format!("npu-smi info -t health -i {} -c 0", chip.card),
        );
        findings.push(
            Finding::new(Code::DeviceUnhealthy, severity, message, fix)
                .citing(kind.smi.map(|smi| &smi.path)),
        );
    }
    if cards == 0 && findings.is_empty() {
        return None;
    }
    let model = Some(list(chips.map(|chip| &chip.name), "and"))
        .filter(|names| !names.is_empty())
        .unwrap_or(case.device.to_string());
    Some(format!(
        "{cards} x {model}{}",
        if facts.host.is_container { ", in a container" } else { "" }
    ))
}

impl Kind<'_> {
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
