//! Writes MindSpore's `comm_execute_order.csv` in the spelling of its graph-mode writer.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const HEADER: &str = "index,group,comm_rank,primitive,src_rank,dest_rank,root_rank,\
                      input_shape,input_type,output_shape,output_type,input_size,output_size\n";

/// The cells of an all-reduce of `rows` x 8 floats, without the index.
pub(crate) fn all_reduce(group: &str, members: &str, rows: u32) -> String {
    let group = group.replace('\\', "\\\\").replace('"', "\\\"");
    let (tensor, bytes) = (format!(r#""({rows}, 8)","Float32""#), rows * 32);
    format!(r#""{group}","{members}","AllReduce","","","",{tensor},{tensor},"{bytes}","{bytes}""#)
}

pub(crate) fn file_of(job: &Path, rank: usize) -> PathBuf {
    job.join(format!("rank_{rank}/execute_order/comm_execute_order.csv"))
}

pub(crate) fn write_job(ranks: &[Vec<String>]) -> TempDir {
    let job = TempDir::new().unwrap();
    for (rank, rows) in ranks.iter().enumerate() {
        let rows: Vec<_> =
            rows.iter().zip(1..).map(|(row, index)| format!("\"{index}\",{row}\n")).collect();
        let file = file_of(job.path(), rank);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, HEADER.to_owned() + &rows.concat()).unwrap();
    }
    job
}

/// Four ranks that do the same three all-reduces.
pub(crate) fn healthy_job() -> TempDir {
    let rows: Vec<_> =
        (1..=3).map(|rows| all_reduce("hccl_world_group", "0 1 2 3", rows)).collect();
    write_job(&vec![rows; 4])
}
