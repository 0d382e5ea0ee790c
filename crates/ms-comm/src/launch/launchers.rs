//! The variables of each launcher.

use std::net::{IpAddr, SocketAddr};

use super::{Launch, Launcher, failure, slurm};
use crate::{RankTable, Result};

pub(super) struct Variables<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// The first of `names` that is set, and its value.
    fn first<'n>(&self, names: &[&'n str]) -> Option<(&'n str, String)> {
        let mut set =
            names.iter().filter_map(|name| Some((*name, self.0(name)?.trim().to_owned())));
        set.find(|(_, value)| !value.is_empty())
    }

    fn text(&self, names: &[&str]) -> Option<String> {
        self.first(names).map(|(_, value)| value)
    }

    fn has(&self, name: &str) -> bool {
        self.first(&[name]).is_some()
    }

    fn number(&self, names: &[&str]) -> Result<Option<u32>> {
        let parse = |(name, value): (&str, String)| {
            let wrong = |_| failure(format!("{name} is {value:?}; expected a whole number from 0"));
            value.parse().map_err(wrong)
        };
        self.first(names).map(parse).transpose()
    }

    fn needed(&self, names: &[&str]) -> Result<u32> {
        let missing = || format!("the launcher's variables lack {}", names.join(" or "));
        self.number(names)?.ok_or_else(|| failure(missing()))
    }

    fn launch(&self, by: Launcher, rank: &[&str], size: &[&str], job: &[&str]) -> Result<Launch> {
        let parts: Vec<_> = job.iter().filter_map(|name| self.text(&[name])).collect();
        let job = format!("{by:?}/{}", parts.join("/"));
        Ok(Launch::new(by, self.needed(rank)?, self.needed(size)?, job))
    }
}

pub(super) fn detect(variables: &Variables<'_>) -> Result<Launch> {
    let table = variables.text(&["RANK_TABLE_FILE", "MINDSPORE_HCCL_CONFIG_PATH"]);
    let table = table.map(RankTable::read).transpose()?;
    let Some(mut launch) = innermost(variables, table.as_ref())? else {
        return Ok(Launch::new(Launcher::None, 0, 1, format!("alone/{}", std::process::id())));
    };
    if let Some(table) = table {
        let (listed, size) = (table.devices().len(), launch.world_size);
        if listed != size as usize {
            return Err(failure(format!("the job has {size} ranks, but its rank table {listed}")));
        }
        launch.table = Some(table);
    }
    if launch.store().is_none() {
        launch.store_host = variables
            .text(&["MASTER_ADDR"])
            .or_else(|| Some(launch.table.as_ref()?.devices().first()?.host_ip?.to_string()))
            .or_else(|| Some(slurm::first_host(&variables.text(&["SLURM_JOB_NODELIST"])?)))
            .or_else(|| mpirun_host(&variables.text(&["OMPI_MCA_orte_hnp_uri"])?));
    }
    if let Some(address) = variables.text(&["MS_COMM_ADDR"]) {
        let (host, port) = split_address(&address)?;
        (launch.store_host, launch.store_port) = (Some(host), port);
    }
    launch.job = variables.text(&["MS_COMM_JOB_ID"]).unwrap_or(launch.job);
    Ok(launch)
}

/// msrun and torchrun are started under mpirun, and all of them under srun.
fn innermost(variables: &Variables<'_>, table: Option<&RankTable>) -> Result<Option<Launch>> {
    let launch = if variables.has("MS_ROLE") || variables.has("MS_SCHED_HOST") {
        msrun(variables)?
    } else if variables.has("RANK") && variables.has("WORLD_SIZE") {
        torchrun(variables)?
    } else if variables.has("OMPI_COMM_WORLD_RANK") {
        open_mpi(variables)?
    } else if variables.has("PMI_RANK") && variables.has("MPI_LOCALRANKID") {
        mpich(variables)?
    } else if variables.has("RANK_ID") && (table.is_some() || variables.has("RANK_SIZE")) {
        script(variables, table)?
    } else if variables.has("SLURM_PROCID") && variables.has("SLURM_STEP_NODELIST") {
        // A batch script has SLURM_PROCID too, but is one process and no step.
        srun(variables)?
    } else if variables.has("PMI_RANK") && variables.has("PMI_SIZE") {
        // Other PMI launchers tell no local rank. srun sets these two as well, and tells more.
        mpich(variables)?
    } else {
        return Ok(None);
    };
    Ok(Some(launch))
}

fn msrun(variables: &Variables<'_>) -> Result<Launch> {
    let (size, job) = (["MS_WORKER_NUM", "RANK_SIZE"], ["MS_SCHED_HOST", "MS_SCHED_PORT"]);
    // The scheduler has RANK_ID=0 as well, so the role comes first.
    if variables.text(&["MS_ROLE"]).is_some_and(|role| role == "MS_SCHED") {
        let size = variables.number(&size)?.unwrap_or(1);
        return Ok(Launch {
            is_scheduler: true,
            ..Launch::new(Launcher::Msrun, 0, size, "".into())
        });
    }
    Ok(Launch {
        local_rank: variables.number(&["DEVICE_ID"])?,
        store_host: variables.text(&["MS_SCHED_HOST"]),
        ..variables.launch(Launcher::Msrun, &["RANK_ID", "MS_NODE_ID"], &size, &job)?
    })
}

fn torchrun(variables: &Variables<'_>) -> Result<Launch> {
    let job = ["MASTER_PORT", "TORCHELASTIC_RUN_ID"];
    Ok(Launch {
        local_rank: variables.number(&["LOCAL_RANK"])?,
        local_size: variables.number(&["LOCAL_WORLD_SIZE"])?,
        store_host: variables.text(&["MASTER_ADDR"]),
        ..variables.launch(Launcher::Torchrun, &["RANK"], &["WORLD_SIZE"], &job)?
    })
}

fn open_mpi(variables: &Variables<'_>) -> Result<Launch> {
    let (rank, size) = (["OMPI_COMM_WORLD_RANK"], ["OMPI_COMM_WORLD_SIZE"]);
    Ok(Launch {
        local_rank: variables.number(&["OMPI_COMM_WORLD_LOCAL_RANK"])?,
        local_size: variables.number(&["OMPI_COMM_WORLD_LOCAL_SIZE"])?,
        ..variables.launch(Launcher::OpenMpi, &rank, &size, &["PMIX_NAMESPACE"])?
    })
}

fn mpich(variables: &Variables<'_>) -> Result<Launch> {
    Ok(Launch {
        local_rank: variables.number(&["MPI_LOCALRANKID"])?,
        local_size: variables.number(&["MPI_LOCALNRANKS"])?,
        ..variables.launch(Launcher::Mpich, &["PMI_RANK"], &["PMI_SIZE"], &["SLURM_JOB_ID"])?
    })
}

fn srun(variables: &Variables<'_>) -> Result<Launch> {
    let (size, job) = (["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"], ["SLURM_JOB_ID", "SLURM_STEP_ID"]);
    let tasks = variables.text(&["SLURM_STEP_TASKS_PER_NODE"]);
    let node = variables.number(&["SLURM_NODEID"])?;
    let mut launch = variables.launch(Launcher::Slurm, &["SLURM_PROCID"], &size, &job)?;
    launch.local_rank = variables.number(&["SLURM_LOCALID"])?;
    launch.local_size = tasks.zip(node).and_then(|(list, node)| slurm::tasks_on_node(&list, node));
    launch.store_host = variables.text(&["SLURM_STEP_NODELIST"]).map(|l| slurm::first_host(&l));
    Ok(launch)
}

fn script(variables: &Variables<'_>, table: Option<&RankTable>) -> Result<Launch> {
    let (rank, rows) = (variables.needed(&["RANK_ID"])?, table.map_or(&[][..], RankTable::devices));
    let size = variables.number(&["RANK_SIZE"])?.unwrap_or(rows.len() as u32);
    let first = rows.first().map(|row| format!("{}/{}", row.server, row.device_id));
    let job = format!("RankTable/{}", first.unwrap_or_default());
    let own = rows.get(rank as usize);
    Ok(Launch {
        local_rank: variables.number(&["DEVICE_ID"])?.or(own.map(|row| row.device_id)),
        local_size: own.map(|own| rows.iter().filter(|r| r.server == own.server).count() as u32),
        ..Launch::new(Launcher::RankTable, rank, size, job)
    })
}

/// The first address in `123.0;tcp://192.0.2.1,198.51.100.1:4321`: mpirun's host, which is rank 0's
/// unless the host file says otherwise.
fn mpirun_host(uri: &str) -> Option<String> {
    let addresses = uri.split_once("tcp://")?.1.split(':').next()?;
    addresses.split(',').find(|address| !address.starts_with("127.")).map(str::to_owned)
}

fn split_address(text: &str) -> Result<(String, Option<u16>)> {
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok((address.to_string(), None));
    }
    let Some((host, port)) = text.rsplit_once(':') else { return Ok((text.to_owned(), None)) };
    let host = text.parse::<SocketAddr>().map_or(host.to_owned(), |both| both.ip().to_string());
    match port.parse() {
        Ok(port @ 1..) => Ok((host, Some(port))),
        _ => Err(failure(format!("MS_COMM_ADDR is {text:?}; expected HOST or HOST:PORT"))),
    }
}
