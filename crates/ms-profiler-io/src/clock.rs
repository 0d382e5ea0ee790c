//! From counter ticks to Unix time.

use std::cmp::Ordering;
use std::path::Path;
use std::str::FromStr;

use serde_json::Value;

use crate::decimal::{MEGA, scaled_decimal};
use crate::input::{integer, read_object, read_text};
use crate::{Error, Nanos, Result};

/// What MindSpore takes for an empty frequency.
const ASSUMED_HERTZ: i64 = 100_000_000;

/// A tick counter's rate, which is always positive. It parses from decimal MHz.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    hertz: i64,
    assumed: bool,
}

impl Frequency {
    /// Reads `CPU[0].Frequency` from `host/info.json`.
    pub fn read(info_json: impl AsRef<Path>) -> Result<Self> {
        let info_json = info_json.as_ref();
        let info = read_object(info_json)?;
        Self::of_first_cpu(info.get("CPU"), "CPU").map_err(|error| error.at(info_json))
    }

    /// Takes it from the JSON that the vendor's `get_msprof_info.py` prints.
    pub fn from_msprof_info(json: &str) -> Result<Self> {
        let info: Value =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|cause| {
                Error::invalid(format!("get_msprof_info.py printed no JSON: {cause}"))
            })?;
        Self::of_first_cpu(info.pointer("/data/host_info/cpu_info"), "data.host_info.cpu_info")
    }

    /// Ticks in a second.
    pub fn hertz(self) -> u64 {
        self.hertz.unsigned_abs()
    }

    /// Whether the input gave no frequency, so that 100 MHz stands in and durations may be wrong.
    pub fn is_assumed(self) -> bool {
        self.assumed
    }

    fn of_first_cpu(cpus: Option<&Value>, key: &str) -> Result<Self> {
        let cpu = cpus.and_then(|cpus| cpus.get(0));
        let cpu = cpu.ok_or_else(|| Error::invalid(format!("`{key}` lists no CPU")))?;
        match cpu.get("Frequency") {
            None | Some(Value::Null) => "".parse(),
            Some(Value::String(text)) => text.parse(),
            Some(other) => other.to_string().parse(),
        }
    }
}

impl FromStr for Frequency {
    type Err = Error;

    fn from_str(megahertz: &str) -> Result<Self> {
        if megahertz.trim().is_empty() {
            tracing::warn!("the profile states no counter frequency; durations assume 100 MHz");
            return Ok(Self { hertz: ASSUMED_HERTZ, assumed: true });
        }
        match scaled_decimal(megahertz.as_bytes(), MEGA) {
            Some(hertz @ 1..) => Ok(Self { hertz, assumed: false }),
            _ => Err(Error::invalid(format!(
                "the frequency {megahertz:?} is no positive number of MHz"
            ))),
        }
    }
}

/// A host's tick counter, tied to Unix time.
///
/// ```
/// use ms_profiler_io::{Nanos, TimeParameters};
///
/// let clock = TimeParameters::new("48".parse()?, 1_000, Nanos::new(5_000));
/// assert_eq!(clock.to_unix(999), Some(Nanos::new(4_979)));
/// # Ok::<(), ms_profiler_io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeParameters {
    frequency: Frequency,
    anchor_ticks: u64,
    anchor_time: Nanos,
}

impl TimeParameters {
    /// The counter read `anchor_ticks` at `anchor_time`.
    pub fn new(frequency: Frequency, anchor_ticks: u64, anchor_time: Nanos) -> Self {
        Self { frequency, anchor_ticks, anchor_time }
    }

    /// Reads `host_start.log`, `start_info` and `info.json` in a `PROF_*/host` folder. Their counts
    /// must be positive.
    pub fn read(host: impl AsRef<Path>) -> Result<Self> {
        let host = host.as_ref();
        Self::read_with_frequency(host, Frequency::read(host.join("info.json"))?)
    }

    /// The same without `info.json`, for a frequency from elsewhere.
    pub fn read_with_frequency(host: impl AsRef<Path>, frequency: Frequency) -> Result<Self> {
        let host = host.as_ref();
        let log = host.join("host_start.log");
        let StartLog { monotonic, ticks } =
            read_start_log(&read_text(&log)?).map_err(|error| error.at(&log))?;
        let path = host.join("start_info");
        let start = read_object(&path)?;
        let count =
            |key| positive(key, start.get(key).and_then(integer)).map_err(|error| error.at(&path));
        let time = i128::from(monotonic) + i128::from(count("collectionTimeBegin")?) * 1000
            - i128::from(count("clockMonotonicRaw")?);
        let time = i64::try_from(time).map_err(|_| {
            Error::invalid("`collectionTimeBegin` is no time in microseconds").at(&path)
        })?;
        Ok(Self::new(frequency, ticks, Nanos::new(time)))
    }

    /// The counter's rate.
    pub fn frequency(&self) -> Frequency {
        self.frequency
    }

    /// The counter at the anchor: MindSpore's `cntvct`.
    pub fn anchor_ticks(&self) -> u64 {
        self.anchor_ticks
    }

    /// Unix time at the anchor: MindSpore's `localtime_diff`.
    pub fn anchor_time(&self) -> Nanos {
        self.anchor_time
    }

    /// The exact Unix time of a reading, to the nearest nanosecond with ties to even.
    /// `None` if that does not fit 64 bits.
    pub fn to_unix(&self, ticks: u64) -> Option<Nanos> {
        self.to_unix_wide(ticks).try_into().ok().map(Nanos::new)
    }

    /// The same in nanoseconds, for any reading.
    pub fn to_unix_wide(&self, ticks: u64) -> i128 {
        let hertz = i128::from(self.frequency.hertz);
        let scaled = (i128::from(ticks) - i128::from(self.anchor_ticks)) * 1_000_000_000;
        let floor = scaled.div_euclid(hertz) + i128::from(self.anchor_time.get());
        let rounds_up = match (scaled.rem_euclid(hertz) * 2).cmp(&hertz) {
            Ordering::Equal => floor % 2 != 0,
            side => side == Ordering::Greater,
        };
        floor + i128::from(rounds_up)
    }
}

/// The monotonic clock and the counter at one moment.
struct StartLog {
    monotonic: u64,
    ticks: u64,
}

fn read_start_log(text: &str) -> Result<StartLog> {
    let sections = ini::inistr!(safe text).map_err(Error::invalid)?;
    let host = sections.get("host").ok_or_else(|| Error::invalid("there is no [Host] section"))?;
    let count = |key: &str| {
        // The parser keeps the last of repeated keys, which would pair readings of two moments.
        let sets_key = |line: &&str| {
            line.split([':', '=']).next().is_some_and(|name| name.trim().eq_ignore_ascii_case(key))
        };
        if text.lines().filter(sets_key).count() > sections.len() {
            return Err(Error::invalid(format!("`{key}` is given twice; keep one reading")));
        }
        positive(key, host.get(key).and_then(|value| value.as_ref()?.parse().ok()))
    };
    Ok(StartLog { monotonic: count("clock_monotonic_raw")?, ticks: count("cntvct")? })
}

fn positive(key: &str, count: Option<u64>) -> Result<u64> {
    let count = count.filter(|count| *count > 0);
    count
        .ok_or_else(|| Error::invalid(format!("`{key}` must be there, as a positive whole number")))
}
