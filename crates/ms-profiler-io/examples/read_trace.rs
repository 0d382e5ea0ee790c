//! Streams a trace and sums up its spans: `read_trace FILE`. With `--generate FILE MEGABYTES` it
//! writes a trace in the vendor's style instead, as input for `cargo xtask bench`.

use std::error::Error;
use std::path::Path;

use ms_profiler_io::trace::{Phase, TraceReader};
use ms_profiler_io::{Nanos, write_file};

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words[..] {
        [file] => sum_up(file.as_ref()),
        [flag, file, size] if flag == "--generate" => generate(file.as_ref(), size.parse()?),
        _ => Err("usage: read_trace FILE | --generate FILE MEGABYTES".into()),
    }
}

fn sum_up(file: &Path) -> Result<(), Box<dyn Error>> {
    let mut reader = TraceReader::open(file)?;
    let (mut spans, mut name_bytes, mut busy, mut last) = (0_u64, 0, Nanos::ZERO, Nanos::ZERO);
    while let Some(event) = reader.next_event()? {
        name_bytes += event.name().len();
        last = last.max(event.start().unwrap_or_default());
        if event.phase() == Phase::Complete {
            spans += 1;
            busy += event.duration().unwrap_or_default();
        }
    }
    println!(
        "{}",
        serde_json::json!({ "spans": spans, "name_bytes": name_bytes, "busy_ns": busy, "last_ns": last })
    );
    Ok(())
}

/// Each round is a host span, a kernel and the two ends of a flow; both spans last 12.345 us.
fn generate(file: &Path, megabytes: usize) -> Result<(), Box<dyn Error>> {
    let mut spans = 0_u64;
    write_file(file, |out| {
        let mut written = 0;
        while written < megabytes * 1_000_000 {
            let ts = Nanos::new(1_736_408_883_000_000_000 + spans as i64 * 20_011).micros();
            let (lead, id) = (if spans == 0 { "[" } else { ", " }, spans / 2);
            let round = format!(
                r#"{lead}{{"ph": "X", "name": "aten::linear", "pid": 4001, "tid": 4001, "ts": "{ts}", "dur": 12.345, "cat": "cpu_op", "args": {{"Sequence number": {id}, "Fwd thread id": 0, "Input Dims": "32,1024;\r\n1024,1024"}}}}, {{"name": "aclnnMatmul_MatMulV3Common_MatMulV3", "pid": 3000000512, "tid": 2, "ts": "{ts}", "dur": 12.3450625, "args": {{"Model Id": 4294967295, "Task Type": "AI_CORE", "Physic Stream Id": 2, "Task Id": {id}, "connection_id": {id}}}, "ph": "X"}}, {{"ph": "s", "bp": "e", "name": "torch_to_npu", "id": {id}, "pid": 4001, "tid": 4001, "ts": "{ts}", "cat": "async_npu"}}, {{"ph": "f", "bp": "e", "name": "torch_to_npu", "id": {id}, "pid": 3000000512, "tid": 2, "ts": "{ts}", "cat": "async_npu"}}"#
            );
            out.write_all(round.as_bytes())?;
            (written, spans) = (written + round.len(), spans + 2);
        }
        out.write_all(b"]")
    })?;
    println!("{spans}");
    Ok(())
}
