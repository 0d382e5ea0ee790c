use ms_profiler_io::{Frequency, Nanos, TimeParameters};
use proptest::prelude::*;

#[test]
fn decimals_round_half_to_even() {
    let cases = [
        ("1.0005", 1000),
        ("1.0015", 1002),
        ("1.00051", 1001),
        ("-.5", -500),
        ("2e-05", 0),
        ("1.5E3", 1_500_000),
        ("7\t", 7000),
    ];
    for (text, expected) in cases {
        assert_eq!(Nanos::parse_micros(text), Some(Nanos::new(expected)), "{text}");
    }
    for text in ["", ".", "nan", "1,5", "1e", "9223372036854776", "1e400"] {
        assert_eq!(Nanos::parse_micros(text), None, "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_time_survives_its_text(time in i64::MIN + 1..) {
        prop_assert_eq!(Nanos::parse_micros(&Nanos::new(time).micros().to_string()), Some(Nanos::new(time)));
    }
}

#[test]
fn clock_files_tie_ticks_to_unix_time() {
    let host = tempfile::tempdir().unwrap();
    let write = |name, text: &str| std::fs::write(host.path().join(name), text).unwrap();
    write("start_info", r#"{"collectionTimeBegin": "2000000", "clockMonotonicRaw": 900}"#);
    write("info.json", r#"{"CPU": [{"Frequency": "48.000000"}]}"#);
    write("host_start.log", "\u{feff}[Host]\r\nclock_monotonic_raw: 700\r\nCNTVCT = 100\r\n");
    let clock = TimeParameters::read(host.path()).unwrap();
    assert_eq!(clock.to_unix(99), Some(Nanos::new(1_999_999_779)));
    assert_eq!(
        clock.to_unix(100 + 48 * 10_u64.pow(14)),
        Some(Nanos::new(1_999_999_800 + 10_i64.pow(17)))
    );
    assert_eq!(clock.to_unix(u64::MAX), None);

    for (keys, cause) in [("cntvct: 0", "positive"), ("cntvct: 1\ncntvct: 2", "twice")] {
        write("host_start.log", &format!("[Host]\nclock_monotonic_raw: 7\n{keys}\n"));
        let error = TimeParameters::read(host.path()).unwrap_err().to_string();
        assert!(error.contains("host_start.log") && error.contains(cause), "{error}");
    }
}

#[test]
fn only_an_empty_frequency_is_assumed() {
    let printed = r#"{"data": {"host_info": {"cpu_info": [{"Frequency": ""}]}}}"#;
    let frequency = Frequency::from_msprof_info(printed).unwrap();
    assert_eq!((frequency.hertz(), frequency.is_assumed()), (100_000_000, true));
    assert!(["0", "-1", "nan"].iter().all(|text| text.parse::<Frequency>().is_err()));
}
