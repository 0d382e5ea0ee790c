use std::sync::{Arc, Mutex};

use ms_profiler::{
    Action, AnalyseOptions, BackendError, Cycle, Error, Profiler, ProfilerInterface, Schedule,
    Warning,
};

use crate::{folders, named};

/// Notes its calls, and fails in one of them.
#[derive(Clone, Default)]
struct Spy {
    calls: Arc<Mutex<Vec<&'static str>>>,
    fails_in: &'static str,
}

impl Spy {
    fn call(&self, name: &'static str) -> Result<(), BackendError> {
        self.calls.lock().unwrap().push(name);
        match name {
            _ if name != self.fails_in => Ok(()),
            "stop" => panic!("lost the device"),
            _ => Err("lost the device".into()),
        }
    }

    fn calls(&self) -> String {
        self.calls.lock().unwrap().join(" ")
    }
}

impl ProfilerInterface for Spy {
    fn init(&mut self, _: &Cycle) -> Result<(), BackendError> {
        self.call("init")
    }
    fn start(&mut self) -> Result<(), BackendError> {
        self.call("start")
    }
    fn stop(&mut self) -> Result<(), BackendError> {
        self.call("stop")
    }
    fn analyse(&mut self, _: &AnalyseOptions) -> Result<(), BackendError> {
        self.call("analyse")
    }
}

fn run(profiler: &mut Profiler, steps: usize) -> Vec<Error> {
    let mut outcomes = vec![profiler.start()];
    for _ in 0..steps {
        drop(profiler.recorder().span("work"));
        outcomes.push(profiler.step());
    }
    outcomes.push(profiler.stop());
    outcomes.into_iter().filter_map(Result::err).collect()
}

#[test]
fn schedules_are_exact_and_checked() {
    let early = Schedule::new(3, 1, 2).unwrap().repeat(2).skip_first(2).skip_first_wait(true);
    assert_eq!(
        (0..13).map(|step| early.action(step).letter()).collect::<String>(),
        "NNWRSNNNWRSNN"
    );
    let long = Schedule::new(0, 0, 2).unwrap().repeat(1 << 53);
    assert_eq!(
        [long.action((1 << 54) - 1), long.action(1 << 54)],
        [Action::RecordAndSave, Action::None]
    );
    assert_eq!(Schedule::new(u64::MAX, u64::MAX, 1).unwrap().action(u64::MAX), Action::WarmUp);
    assert!(Schedule::new(1, 1, 0).is_err());
    for json in [
        r#"{"schedule":{"active":0}}"#,
        r#"{"schedule":{"active":1,"wait":-1}}"#,
        r#"{"shedule":1}"#,
        r#"{"schedule":[0,1,3]}"#,
    ] {
        assert!(matches!(Profiler::builder().json(json), Err(Error::Settings(_))), "{json}");
    }
}

#[test]
fn json_settings_give_cycles_that_all_have_the_metadata() {
    let output = tempfile::tempdir().unwrap();
    let off = || Profiler::builder().output_path(output.path()).enabled(false);
    assert!(run(&mut off().build().unwrap(), 4).is_empty() && folders(output.path()).is_empty());
    let json = r#"{"schedule": {"active": 2}, "metadata": {"note": "示例"}}"#;
    assert!(run(&mut off().json(json).unwrap().build().unwrap(), 4).is_empty());
    // Stopping on the boundary leaves no third, empty cycle.
    let notes = folders(output.path())
        .into_iter()
        .map(|folder| std::fs::read_to_string(folder.metadata()).unwrap());
    assert_eq!(notes.collect::<Vec<_>>(), [r#"{"note":"示例"}"#; 2]);
}

#[test]
fn a_failing_back_end_stops_nothing_else() {
    for (fails_in, calls) in [
        ("init", "init"),
        ("stop", "init start stop analyse"),
        ("analyse", "init start stop analyse"),
    ] {
        let (output, spy) = (tempfile::tempdir().unwrap(), Spy { fails_in, ..Spy::default() });
        let mut profiler =
            Profiler::builder().output_path(output.path()).backend(spy.clone()).build().unwrap();
        let errors = run(&mut profiler, 2);
        assert!(
            matches!(&errors[..], [error] if error.to_string().contains("lost the device")),
            "{errors:?}"
        );
        assert_eq!(spy.calls(), calls);
        assert_eq!(named(&folders(output.path())[0], "work").len(), 2);
    }
}

#[test]
fn an_unwritable_folder_is_an_error_in_each_cycle_and_the_loop_goes_on() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let schedule = Schedule::new(0, 1, 1).unwrap().repeat(2);
    let mut profiler =
        Profiler::builder().output_path(file.path().join("x")).schedule(schedule).build().unwrap();
    assert_eq!((run(&mut profiler, 6).len(), profiler.step_number()), (2, 6));
}

#[test]
fn a_cycle_after_a_discarded_one_is_recorded() {
    let (output, spy) = (tempfile::tempdir().unwrap(), Spy::default());
    let actions = [Action::Record, Action::WarmUp, Action::RecordAndSave, Action::None];
    let builder = Profiler::builder().output_path(output.path()).backend(spy.clone());
    let mut profiler = builder.schedule_with(move |step| actions[step as usize]).build().unwrap();
    run(&mut profiler, 3);
    assert_eq!(spy.calls(), "init start stop init start stop analyse");
    assert_eq!(profiler.warnings(), [Warning::RecordingDiscarded]);
}

#[test]
fn stopping_in_warm_up_leaves_no_folder_and_says_why() {
    let output = tempfile::tempdir().unwrap();
    let schedule = Schedule::new(0, 1, 1).unwrap();
    let mut profiler =
        Profiler::builder().output_path(output.path()).schedule(schedule).build().unwrap();
    assert!(run(&mut profiler, 0).is_empty() && folders(output.path()).is_empty());
    assert_eq!(profiler.warnings(), [Warning::StepNeverCalled]);
    assert!(matches!(profiler.step(), Err(Error::NotRunning)));
}
