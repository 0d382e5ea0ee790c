//! Writes Kineto traces of a job whose rank 1 is slow, as input for `cargo xtask bench`:
//! `generate_kineto DIR RANKS MEGABYTES_EACH`.

use std::io::{self, Write};
use std::path::Path;

const STEPS: u64 = 8;
/// About what a kernel, its launch, their arrow and their operator take.
const BYTES_PER_KERNEL: f64 = 1050.0;
const KERNELS: [(&str, &str); 4] = [
    ("aten::mm", "ampere_fp16_s16816gemm_fp16_256x128_ldg8_f2f_stages_64x3_tn"),
    (
        "aten::add",
        "void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>>(int)",
    ),
    (
        "aten::softmax",
        "void at::native::(anonymous namespace)::softmax_warp_forward<float, 10>(float*, int)",
    ),
    (
        "aten::layer_norm",
        "void at::native::layer_norm_kernel<float, float>(int, float, float const*)",
    ),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [folder, ranks, megabytes] = &words[..] else {
        return Err("usage: generate_kineto DIR RANKS MEGABYTES_EACH".into());
    };
    let per_step = (megabytes.parse::<f64>()? * 1e6 / BYTES_PER_KERNEL) as u64 / STEPS + 1;
    let ranks = ranks.parse()?;
    for rank in 0..ranks {
        let path = Path::new(folder).join(format!("rank-{rank}.json"));
        ms_profiler_io::write_file(&path, |out| write_trace(out, rank, ranks, per_step))?;
    }
    Ok(())
}

fn write_trace(out: &mut dyn Write, rank: u64, ranks: u64, per_step: u64) -> io::Result<()> {
    let info = format!(r#"{{"backend": "nccl", "rank": {rank}, "world_size": {ranks}}}"#);
    writeln!(out, r#"{{"schemaVersion": 1, "distributedInfo": {info}, "traceEvents": ["#)?;
    // In microseconds. The all-reduce ends when the slow rank's has had its transfer.
    let (kernel_time, length) = (if rank == 1 { 140 } else { 100 }, per_step * 160);
    for step in 0..STEPS {
        let start = 1_700_000_000_000_000 + rank * 1_234 + step * length;
        let lead = if step == 0 { "" } else { "," };
        writeln!(
            out,
            r#"{lead}{{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#{step}", "pid": 9, "tid": 9, "ts": {start}, "dur": {length}, "args": {{"External id": 0}}}}"#
        )?;
        for nth in 0..=per_step {
            let (id, ts) = (step * (per_step + 1) + nth + 1, start + 5 + nth * (kernel_time + 2));
            let ((operator, kernel), duration) = if nth < per_step {
                (KERNELS[nth as usize % KERNELS.len()], kernel_time)
            } else {
                (
                    ("record_param_comms", "ncclKernel_AllReduce_RING_LL_Sum_float(ncclWork*)"),
                    start + length - ts,
                )
            };
            let launch = start + 1 + nth * 20;
            writeln!(
                out,
                r#",{{"ph": "X", "cat": "cpu_op", "name": "{operator}", "pid": 9, "tid": 9, "ts": {launch}, "dur": 15, "args": {{"External id": {id}, "Ev Idx": {id}, "Fwd thread id": 0, "Sequence number": {id}}}}}
,{{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": {launch}, "dur": 4, "args": {{"External id": {id}, "cbid": 211, "correlation": {id}}}}}
,{{"ph": "s", "id": {id}, "pid": 9, "tid": 9, "ts": {launch}, "cat": "ac2g", "name": "ac2g"}}
,{{"ph": "X", "cat": "kernel", "name": "{kernel}", "pid": 0, "tid": 7, "ts": {ts}, "dur": {duration}, "args": {{"External id": {id}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {id}, "registers per thread": 32, "shared memory": 0, "blocks per SM": 2.37, "warps per SM": 9.48, "grid": [256, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 15}}}}
,{{"ph": "f", "id": {id}, "pid": 0, "tid": 7, "ts": {ts}, "cat": "ac2g", "name": "ac2g", "bp": "e"}}"#
            )?;
        }
    }
    writeln!(out, "]}}")
}
