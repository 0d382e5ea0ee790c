//! Replays MindSpore's and torch's recorded schedules, transitions and sessions:
//! `check_goldens DIR`. Run by `cargo xtask corpus`.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};

use ms_profiler::{
    Action, AnalyseOptions, BackendError, Builder, Cycle, Profiler, ProfilerInterface, Schedule,
    Warning,
};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, BackendError>;

const ACTIONS: [(&str, Action); 4] = [
    ("NONE", Action::None),
    ("WARM_UP", Action::WarmUp),
    ("RECORD", Action::Record),
    ("RECORD_AND_SAVE", Action::RecordAndSave),
];

fn main() -> Outcome {
    let golden = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: check_goldens DIR")?);
    let check = |file: &str, key: &str, check_one: fn(&Value, &Path) -> Outcome| -> Outcome {
        let content: Value = serde_json::from_slice(&std::fs::read(golden.join(file))?)?;
        let cases = content[key].as_array().filter(|cases| !cases.is_empty()).ok_or("no cases")?;
        let scratch = tempfile::tempdir()?;
        cases.iter().try_for_each(|case| check_one(case, scratch.path()))?;
        println!("{file}: {} cases agree", cases.len());
        Ok(())
    };
    check("schedule_grid.json", "cases", check_schedule)?;
    check("torch_schedule_grid.json", "cases", check_schedule)?;
    check("action_transitions.json", "transitions", check_transition)?;
    check("profile_sessions.json", "sessions", check_session)
}

fn schedule_of(case: &Value) -> Outcome<Schedule> {
    let number = |key: &str| case[key].as_u64().unwrap_or(0);
    let schedule =
        Schedule::new(number("wait"), number("warmup"), number("active"))?.repeat(number("repeat"));
    Ok(schedule.skip_first(number("skip_first")).skip_first_wait(number("skip_first_wait") != 0))
}

fn check_schedule(case: &Value, _: &Path) -> Outcome {
    let schedule = schedule_of(case)?;
    let letters: String = (0..32).map(|step| schedule.action(step).letter()).collect();
    assert_eq!(letters, case["actions"], "{case}");
    Ok(())
}

fn check_transition(case: &Value, scratch: &Path) -> Outcome {
    let action = |key: &str| ACTIONS.iter().find(|(name, _)| case[key] == *name).map(|pair| pair.1);
    let (from, to) = (action("prev").ok_or("no action")?, action("current"));
    let actions = [Action::None, from, to.unwrap_or(Action::None)];
    let builder = Profiler::builder().schedule_with(move |step| actions[step as usize]);
    let script = ["start", "step", if to.is_some() { "step" } else { "stop" }];
    let mut ours = replay(builder, &script, scratch)?.remove(2).0;
    ours.retain(|call| !call.contains('#'));
    let mut expected = calls_of(case);
    if (from, to) == (Action::Record, Some(Action::WarmUp)) {
        // MindSpore forgets to prepare the next cycle.
        expected.push("init".into());
    }
    assert_eq!(ours, expected, "{case}");
    Ok(())
}

fn check_session(case: &Value, scratch: &Path) -> Outcome {
    let builder = match case["schedule"].clone() {
        Value::Null => Profiler::builder(),
        Value::String(letters) => Profiler::builder().schedule_with(move |step| {
            let letter = letters.chars().nth(step as usize);
            ACTIONS
                .map(|pair| pair.1)
                .into_iter()
                .find(|action| Some(action.letter()) == letter)
                .unwrap_or(Action::None)
        }),
        schedule => Profiler::builder().schedule(schedule_of(&schedule)?),
    };
    let trace = case["trace"].as_array().ok_or("no trace")?;
    let script: Vec<&str> = trace.iter().filter_map(|entry| entry["op"].as_str()).collect();
    for (entry, (calls, state)) in trace.iter().zip(replay(builder, &script, scratch)?) {
        let mut expected = calls_of(entry);
        // The places where MindSpore has a defect, with the right answer.
        match (
            case["name"].as_str().ok_or("no name")?,
            entry["op"] == "stop",
            entry["step_num"].as_u64(),
        ) {
            ("no_schedule", true, _) => _ = expected.remove(0),
            ("custom_record_then_warmup", false, Some(1)) => expected.insert(5, "init".into()),
            ("save_every_step" | "endless_stop_on_cycle_boundary", true, _) => {
                expected.retain(|call| call != "warning" && call != "trace_ready");
                expected.push("delete_dir".into());
            }
            _ => {}
        }
        assert_eq!(
            (calls, state),
            (expected, json!([entry["step_num"], entry["action"]])),
            "{}",
            case["name"]
        );
    }
    Ok(())
}

/// The recorded calls, without the texts of warnings and errors.
fn calls_of(entry: &Value) -> Vec<String> {
    let calls = entry["calls"].as_array().into_iter().flatten().filter_map(Value::as_str);
    calls
        .map(|call| {
            ["warning", "error"]
                .into_iter()
                .find(|level| call.starts_with(level))
                .unwrap_or(call)
                .into()
        })
        .collect()
}

/// For each operation, its calls, and then the step and action.
fn replay(builder: Builder, script: &[&str], scratch: &Path) -> Outcome<Vec<(Vec<String>, Value)>> {
    let (sender, log) = channel();
    let mut profiler = builder.output_path(scratch).backend(Spy(sender)).build()?;
    let mut answers = Vec::new();
    for operation in script {
        let known: Vec<Warning> = profiler.warnings().to_vec();
        let outcome = match *operation {
            "start" => profiler.start(),
            "step" => profiler.step(),
            _ => profiler.stop(),
        };
        let mut calls: Vec<String> =
            log.try_iter().chain(outcome.err().map(|_| "error".into())).collect();
        if profiler.warnings() != known {
            calls.insert(
                usize::from(calls.first().is_some_and(|call| call.starts_with("end"))),
                "warning".into(),
            );
        }
        let action = ACTIONS.iter().find(|pair| pair.1 == profiler.action()).map(|pair| pair.0);
        answers.push((calls, json!([profiler.step_number(), action])));
    }
    Ok(answers)
}

struct Spy(Sender<String>);

impl Spy {
    fn note(&self, call: impl Into<String>) -> Outcome {
        Ok(self.0.send(call.into())?)
    }
}

impl ProfilerInterface for Spy {
    fn init(&mut self, _: &Cycle) -> Outcome {
        self.note("init")
    }
    fn start(&mut self) -> Outcome {
        self.note("start")
    }
    fn stop(&mut self) -> Outcome {
        self.note("stop")
    }
    fn analyse(&mut self, _: &AnalyseOptions) -> Outcome {
        self.note("trace_ready")
    }
    fn finalize(&mut self) -> Outcome {
        self.note("finalize")
    }
    fn clear(&mut self) -> Outcome {
        self.note("clear")
    }
    fn delete_dir(&mut self) -> Outcome {
        self.note("delete_dir")
    }
    fn begin_step(&mut self, step: u64) {
        _ = self.note(format!("begin:ProfilerStep#{step}"));
    }
    fn end_step(&mut self, step: u64) {
        _ = self.note(format!("end:ProfilerStep#{step}"));
    }
    fn is_empty(&self) -> bool {
        true
    }
}
