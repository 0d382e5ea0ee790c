//! Reads every profile file under a folder of outside cases, and checks the answers in its
//! `golden` folder: `read_corpus DIR`. Run by `cargo xtask corpus`.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use ms_profiler_io::framework::{CpuInputs, CpuRun, CpuTotal, OpRange};
use ms_profiler_io::table::{Kernel, OperatorTimes, Rows, StepTimes};
use ms_profiler_io::trace::TraceReader;
use ms_profiler_io::{
    Frequency, Metadata, Nanos, ProfilerInfo, RankFolder, TimeParameters, communication,
};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Where we accept what MindSpore refuses, or the reverse. The README lists why.
const DIFFERENCES: [&str; 5] = [
    "lower_case_section",
    "byte_order_mark",
    "group_writable",
    "frequency_zero_number",
    "frequency_nan",
];

fn main() -> Outcome {
    let data = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: read_corpus DIR")?);
    let (golden, scratch) = (data.join("golden"), tempfile::tempdir()?);
    let load = |name: &str| -> Outcome<Value> {
        Ok(serde_json::from_slice(&fs::read(golden.join(name))?)?)
    };
    let files = files_under(&data)?;
    let mut read = 0;
    for file in files.iter().filter(|file| !file.starts_with(&golden)) {
        match records_in(file, scratch.path())? {
            Some(0) => return Err(format!("{} gave no records", file.display()).into()),
            Some(_) => read += 1,
            None if file.ends_with("start_info") => {
                println!("used with its log: {}", file.display())
            }
            None => {
                println!("no reader, as it holds no profile data that we use: {}", file.display())
            }
        }
    }
    assert!(read > 0, "no profile files under {}", data.display());
    println!("{read} files read");
    check_conversions(&load("time_conversion.json")?)?;
    check_parameters(&load("time_parameters.json")?, scratch.path())?;
    check_paths(&load("paths.json")?, scratch.path())?;
    check_op_range(&load("synthetic_op_range.json")?, &golden.join("synthetic.op_range"))?;
    round_trip_info(&golden.join("profiler_info_0.json"), scratch.path()).map(drop)
}

fn files_under(path: &Path) -> Outcome<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let below: Outcome<Vec<_>> =
        fs::read_dir(path)?.map(|entry| files_under(&entry?.path())).collect();
    Ok(below?.concat())
}

fn records_in(file: &Path, scratch: &Path) -> Outcome<Option<usize>> {
    fn rows<T>(rows: Rows<T>) -> ms_profiler_io::Result<usize> {
        rows.map(|row| row.map(|_| 1)).sum()
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut count = 0;
    match &*name {
        Kernel::FILE_NAME => count = rows(Kernel::read(file)?)?,
        StepTimes::FILE_NAME => count = rows(StepTimes::read(file)?)?,
        OperatorTimes::FILE_NAME => count = rows(OperatorTimes::read(file)?)?,
        communication::FILE_NAME => communication::read_operations(file, |_| count += 1)?,
        communication::MATRIX_FILE_NAME => communication::read_links(file, |_| count += 1)?,
        "profiler_metadata.json" => {
            let metadata = Metadata::read(file)?;
            metadata.distributed_args()?;
            count = metadata.groups()?.len() + usize::from(!metadata.is_empty());
        }
        "info.json" => count = usize::from(!Frequency::read(file)?.is_assumed()),
        "host_start.log.0" => {
            // A real run's readings. Its own `host_start.log` was not kept, and has the same keys.
            let host = file.parent().ok_or("no folder")?.with_file_name("host");
            fs::write(
                scratch.join("host_start.log"),
                fs::read_to_string(file)?.replace("Device0", "Host"),
            )?;
            fs::write(scratch.join("start_info"), fs::read(host.join("start_info"))?)?;
            let clock = TimeParameters::read_with_frequency(
                scratch,
                Frequency::read(host.join("info.json"))?,
            )?;
            count = usize::from(clock.to_unix(clock.anchor_ticks()) == Some(clock.anchor_time()));
        }
        "host_start.log" => {
            // The only one is the vendor's test input, whose counters are zero.
            let refusal = TimeParameters::read(file.parent().ok_or("no folder")?).err();
            count =
                usize::from(refusal.is_some_and(|error| error.to_string().contains("positive")));
        }
        _ if name.starts_with("profiler_info") => count = round_trip_info(file, scratch)?,
        _ if name.starts_with("cpu_op_execute") => CpuRun::read(file, |_| count += 1)?,
        _ if name.starts_with("cpu_framework") => CpuInputs::read(file, |_| count += 1)?,
        _ if name.starts_with("cpu_op_detail") => count = rows(CpuTotal::read_by_operator(file)?)?,
        _ if name.starts_with("cpu_op_type") => count = rows(CpuTotal::read_by_type(file)?)?,
        _ if name == "trace_view.json" || name.ends_with(".json.gz") => {
            let mut reader = TraceReader::open(file)?;
            while let Some(event) = reader.next_event()? {
                assert_eq!(event.start().is_some(), event.raw().get("ts").is_some());
                count += 1;
            }
        }
        _ => return Ok(None),
    }
    Ok(Some(count))
}

fn round_trip_info(file: &Path, scratch: &Path) -> Outcome<usize> {
    let (info, copy) = (ProfilerInfo::read(file)?, scratch.join("info"));
    info.write(&copy)?;
    let value = |path| -> Outcome<Value> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    assert_eq!(value(file)?, value(&copy)?);
    Ok(usize::from(
        info.rank().is_some()
            && info.level().is_some()
            && info.schedule_parameter("active").is_some(),
    ))
}

fn cases<'a>(golden: &'a Value, key: &str) -> Outcome<&'a Vec<Value>> {
    Ok(golden[key].as_array().filter(|cases| !cases.is_empty()).ok_or(format!("no `{key}`"))?)
}

fn clock_of(case: &Value) -> Outcome<TimeParameters> {
    let frequency = case["freq_mhz"].to_string().trim_matches('"').parse()?;
    let time = Nanos::new(case["localtime_diff"].as_i64().ok_or("no localtime_diff")?);
    Ok(TimeParameters::new(frequency, case["cntvct"].as_u64().ok_or("no cntvct")?, time))
}

fn check_conversions(golden: &Value) -> Outcome {
    for case in cases(golden, "cases")? {
        let time = clock_of(case)?.to_unix_wide(case["syscnt"].as_u64().ok_or("no syscnt")?);
        assert_eq!(time.to_string(), case["exact_ns"].to_string(), "{case}");
    }
    println!("{} time conversions are exact", cases(golden, "cases")?.len());
    Ok(())
}

fn check_parameters(golden: &Value, scratch: &Path) -> Outcome {
    for case in cases(golden, "cases")? {
        let name = case["name"].as_str().ok_or("no name")?;
        let host = scratch.join(name);
        fs::create_dir(&host)?;
        for (key, file) in [("host_start_log", "host_start.log"), ("start_info", "start_info")] {
            case[key].as_str().map(|text| fs::write(host.join(file), text)).transpose()?;
        }
        let cpus: Vec<_> = case["cpu_info_0"].as_object().into_iter().collect();
        let printed = json!({ "data": { "host_info": { "cpu_info": cpus } } }).to_string();
        let read = Frequency::from_msprof_info(&printed)
            .and_then(|frequency| TimeParameters::read_with_frequency(&host, frequency));
        assert_eq!(
            read.is_ok(),
            case["result"].is_object() != DIFFERENCES.contains(&name),
            "{name}: {read:?}"
        );
        if let (Ok(clock), true) = (read, case["result"].is_object()) {
            let megahertz = clock.frequency().hertz() as f64 / 1e6;
            let ours = json!({ "freq": megahertz, "cntvct": clock.anchor_ticks(), "localtime_diff": clock.anchor_time() });
            assert_eq!(ours, case["result"], "{name}");
        }
    }
    println!(
        "{} sets of clock files agree, {} documented differences aside",
        cases(golden, "cases")?.len(),
        DIFFERENCES.len()
    );
    Ok(())
}

fn check_paths(golden: &Value, scratch: &Path) -> Outcome {
    let layout = golden["layout"].to_string().replace("<root>", &scratch.to_string_lossy());
    let layout: Value = serde_json::from_str(&layout)?;
    let path = |key: &str| layout[key].as_str().map(Path::new).ok_or("a path is missing");
    fs::create_dir_all(path("msprof_profile_device_path")?)?;
    assert_eq!(json!(RankFolder::open(path("ascend_ms_dir")?)?), layout);
    println!("the layout's paths agree");
    Ok(())
}

fn check_op_range(golden: &Value, file: &Path) -> Outcome {
    let (clock, mut ours) = (clock_of(golden)?, Vec::new());
    OpRange::read(file, |range| {
        let start = clock.to_unix(range.start_ticks).map(|time| time.micros().to_string());
        ours.push(json!([range.thread, range.step, start]));
    })?;
    let theirs = cases(golden, "events")?
        .iter()
        .map(|event| json!([event["tid"], event["step"], event["ts"]]));
    assert_eq!(ours, theirs.collect::<Vec<_>>());
    println!("{} op_range records agree", ours.len());
    Ok(())
}
