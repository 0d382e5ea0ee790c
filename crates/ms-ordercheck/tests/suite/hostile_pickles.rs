//! Pickles that ask for objects, time or memory, in place of one rank's dump in a healthy job.

use std::fs;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ms_ordercheck::Verdict;

use crate::support::answer::Answer;
use crate::support::fixtures;

#[test]
fn opcodes_that_build_or_call_objects_are_refused() {
    assert_eq!(
        verdict_with_extra_value(b"N"),
        Verdict::Healthy,
        "plain data under an unknown key is fine"
    );
    let values: [(&str, &[u8]); 7] = [
        ("GLOBAL", b"cbuiltins\ndict\n"),
        ("GLOBAL and REDUCE", b"cbuiltins\ndict\n)R"),
        ("STACK_GLOBAL", b"X\x08\0\0\0builtinsX\x04\0\0\0dict\x93"),
        ("REDUCE", b"N)R"),
        ("INST", b"(ibuiltins\ndict\n"),
        ("NEWOBJ", b"N)\x81"),
        ("BUILD", b"}}b"),
    ];
    for (opcode, value) in values {
        assert_ne!(verdict_with_extra_value(value), Verdict::Healthy, "{opcode} was accepted");
    }
}

#[test]
fn a_memo_that_doubles_at_each_level_is_not_expanded() {
    // Slot n + 1 is the pair (slot n, slot n): 2^100 leaves when written out.
    let mut bomb = b"]q\x00".to_vec();
    for slot in 0..100 {
        bomb.extend([b'h', slot, 0x86, b'q', slot + 1]);
    }
    assert_unusable_anywhere(&bomb);
}

#[test]
fn a_list_that_holds_itself_is_not_followed() {
    assert_unusable_anywhere(b"]q\x00(h\x00e");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    assert_unusable_anywhere(&[b"](".repeat(100_000), b"e".repeat(100_000)].concat());
}

#[test]
fn stated_lengths_and_memo_slots_are_not_trusted() {
    assert_unusable_anywhere(b"X\xff\xff\xff\xffshort");
    assert_unusable_anywhere(b"]r\xff\xff\xff\xffj\xfe\xff\xff\xff\x86");
}

/// Puts `value` where a reader looks for entries, for sizes and for frames, in a dump that has nothing else.
fn assert_unusable_anywhere(value: &[u8]) {
    let in_entry = |key| [b"](", dictionary(key, value).as_slice(), b"e"].concat();
    for entries in [value.to_vec(), in_entry("input_sizes"), in_entry("frames")] {
        let body =
            [b"\x80\x02}(", &*text("version"), &*text("2.10"), &*text("entries"), &*entries, b"u."]
                .concat();
        assert_ne!(verdict_with(|_| body), Verdict::Healthy);
    }
}

fn verdict_with_extra_value(value: &[u8]) -> Verdict {
    verdict_with(|real| {
        [real.strip_suffix(b".").unwrap(), b"(", &*text("extra"), value, b"u."].concat()
    })
}

fn verdict_with(rewrite: impl FnOnce(&[u8]) -> Vec<u8>) -> Verdict {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/pickle");
    let file = job.path().join("trace_1");
    fs::write(&file, rewrite(&fs::read(&file).unwrap())).unwrap();
    let (sender, receiver) = mpsc::channel();
    let folder = job.path().to_owned();
    thread::spawn(move || sender.send(Answer::for_path(&folder).verdict));
    receiver
        .recv_timeout(Duration::from_secs(30))
        .expect("the check ends in time and without a panic")
}

fn dictionary(key: &str, value: &[u8]) -> Vec<u8> {
    [b"}(", &*text(key), value, b"u"].concat()
}

fn text(value: &str) -> Vec<u8> {
    [b"X".as_slice(), &(value.len() as u32).to_le_bytes(), value.as_bytes()].concat()
}
