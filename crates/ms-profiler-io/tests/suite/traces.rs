use ms_profiler_io::trace::{TraceReader, TraceWriter, Track};
use ms_profiler_io::{Error, ErrorKind, Nanos, Rank};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::gzip;

const TRACE: &str = r#"[{"ph":"X","name":"a\"]}","ts":"1736408883704643.212","args":{"x":[1,{"y":NaN}]}},
 {"name":"C:\data 示例","ts":2.5}]"#;

fn read(bytes: &[u8]) -> (Vec<(String, Option<Nanos>)>, Option<Error>) {
    let mut events = Vec::new();
    let outcome = TraceReader::new(bytes, "trace").and_then(|mut reader| {
        while let Some(event) = reader.next_event()? {
            events.push((event.name().into_owned(), event.start()));
        }
        Ok(())
    });
    (events, outcome.err())
}

#[test]
fn every_encoding_reads_alike() {
    let marked = format!("\u{feff}{TRACE}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [TRACE.into(), gzip(TRACE.as_bytes()), marked.into_bytes(), utf16] {
        let (events, error) = read(&bytes);
        assert!(error.is_none(), "{error:?}");
        assert_eq!(events[0], ("a\"]}".into(), Some(Nanos::new(1_736_408_883_704_643_212))));
        assert_eq!(events[1..], [(r"C:\data 示例".into(), Some(Nanos::new(2500)))]);
    }
}

#[test]
fn a_cut_anywhere_gives_what_came_before_and_its_place() {
    for length in 1..TRACE.len() {
        let (events, error) = read(&TRACE.as_bytes()[..length]);
        let whole = usize::from(length >= TRACE.find(",\n").unwrap())
            + usize::from(length == TRACE.len() - 1);
        assert_eq!(events.len(), whole);
        assert_eq!(
            error.unwrap().to_string(),
            format!("trace: the file is cut off at byte {length}")
        );
    }
    let long =
        format!("[{}", (0..30_000).map(|n| format!(r#"{{"name":"{n}"}},"#)).collect::<String>());
    let packed = gzip(long.as_bytes());
    let (events, error) = read(&packed[..packed.len() * 9 / 10]);
    assert!(
        events.len() > 20_000
            && events.iter().enumerate().all(|(n, event)| event.0 == n.to_string())
    );
    assert_eq!(error.unwrap().kind(), ErrorKind::CutOff);
}

#[test]
fn damage_and_other_formats_are_named() {
    let (events, error) = read(br#"[{"name":"a"},{name:"b"}]"#);
    assert_eq!(events.len(), 1);
    assert!(error.unwrap().to_string().contains("a key in double quotes at byte 15"));
    assert_eq!(read(br#"{"other": 1}"#).1.unwrap().kind(), ErrorKind::WrongFormat);
    assert_eq!(read(b"[][]").1.unwrap().kind(), ErrorKind::Invalid);
    let deep = format!(r#"[{{"args":{}"#, "[".repeat(100_000));
    assert!(read(deep.as_bytes()).1.unwrap().to_string().contains("nesting"));
}

#[test]
fn kineto_properties_may_follow_the_events() {
    let text = br#"{"distributedInfo":{"rank":3},"traceEvents":[{}],"baseTimeNanoseconds":1700000000000000001}"#;
    let mut reader = TraceReader::new(&text[..], "trace").unwrap();
    while reader.next_event().unwrap().is_some() {}
    assert_eq!(reader.rank(), Some(Rank::new(3)));
    assert_eq!(reader.base_time(), Some(Nanos::new(1_700_000_000_000_000_001)));
}

#[test]
fn a_copy_is_strict_json() {
    let mut reader = TraceReader::new(TRACE.as_bytes(), "trace").unwrap();
    let mut writer = TraceWriter::new(Vec::new());
    while let Some(event) = reader.next_event().unwrap() {
        writer.copy(&event, Track::new(1, 2), Nanos::new(-500), None).unwrap();
    }
    let copy: Value = serde_json::from_slice(&writer.finish().unwrap()).unwrap();
    assert_eq!(copy[1], json!({ "pid": 1, "tid": 2, "ts": 2.0, "name": r"C:\data 示例" }));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_name_survives(name in "(?s).{0,40}|[\"\\\\a]{0,30}", start: i32) {
        let (mut writer, start) = (TraceWriter::new(Vec::new()), Nanos::new(start.into()));
        writer.span(Track::new(1, 1), &name, start, Nanos::ZERO, Some(&json!({ "k": name }))).unwrap();
        prop_assert_eq!(read(&writer.finish().unwrap()).0, [(name, Some(start))]);
    }

    #[test]
    fn damage_never_invents_events(at in 0..TRACE.len(), byte: u8) {
        let mut bytes = TRACE.as_bytes().to_vec();
        bytes[at] = byte;
        prop_assert!(read(&bytes).0.len() <= 2);
    }
}
