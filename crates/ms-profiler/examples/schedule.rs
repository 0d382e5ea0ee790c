//! Prints what a schedule does in each step: N nothing, W warm up, R record, S record and save.

use std::process::ExitCode;

use ms_profiler::Schedule;

fn main() -> ExitCode {
    match letters() {
        Ok(letters) => {
            println!("{letters}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}\nusage: schedule WAIT WARMUP ACTIVE REPEAT SKIP_FIRST STEPS");
            ExitCode::from(2)
        }
    }
}

fn letters() -> Result<String, Box<dyn std::error::Error>> {
    let number =
        |word: String| word.parse().map_err(|_| format!("{word:?} is no whole number from 0 up"));
    let numbers: Vec<u64> = std::env::args().skip(1).map(number).collect::<Result<_, _>>()?;
    let [wait, warmup, active, repeat, skip_first, steps] = numbers[..] else {
        return Err(format!("expected 6 numbers, got {}", numbers.len()).into());
    };
    let schedule = Schedule::new(wait, warmup, active)?.repeat(repeat).skip_first(skip_first);
    Ok((0..steps).map(|step| schedule.action(step).letter()).collect())
}
