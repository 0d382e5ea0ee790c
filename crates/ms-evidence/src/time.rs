//! Times as logs print them: in an unknown zone, and often without a year.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use regex::{Captures, Regex};

const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
/// Stands for an unknown year, and has a 29 February.
const LEAP_YEAR: i16 = 2024;
/// A stamp later in a line is part of its message.
const HEADER_BYTES: usize = 120;

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let dates = [
        r"(?<y>20\d\d)[-/](?<m>\d\d)[-/](?<d>\d\d)[ T_-]",
        r"\b[IWEF](?<glog>\d{3,4}) ",
        r"(?<us_m>\d\d)/(?<us_d>\d\d)/(?<us_y>20\d\d) ",
        r"\b(?<name>[A-Z][a-z][a-z]) +(?<day>\d\d?) ",
    ];
    let clock = r"(?<clock>\d\d?:\d\d:\d\d)(?:[.,](?<milli>\d{3}))?(?: (?<year>20\d\d)\])?";
    Regex::new(&format!("(?-u)(?:{}){clock}", dates.join("|"))).expect("the pattern is valid")
});

/// A moment by some host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Time {
    civil: DateTime,
    has_year: bool,
}

impl Time {
    /// Clocks in different zones differ by up to 26 hours, so only a longer gap parts two runs.
    pub const ZONES_APART: f64 = 26.5 * 3600.0;

    /// In UTC.
    pub fn from_unix_nanoseconds(nanoseconds: i64) -> Option<Self> {
        let moment = Timestamp::from_nanosecond(nanoseconds.into()).ok()?;
        Some(Self { civil: Offset::UTC.to_datetime(moment), has_year: true })
    }

    /// The stamp at the head of a line, in the form of Python's logging, glog, CANN, Slurm, the
    /// journal or `dmesg -T`.
    pub(crate) fn find(line: &str) -> Option<Self> {
        let end = (0..=HEADER_BYTES.min(line.len())).rfind(|&at| line.is_char_boundary(at))?;
        let stamp = STAMP.captures(&line[..end])?;
        let (year, month, day) = date(&stamp)?;
        let mut clock = stamp["clock"].split(':').map(|part| part.parse().ok());
        let millis = stamp.name("milli").and_then(|text| text.as_str().parse().ok()).unwrap_or(0);
        let (hour, minute, second) = (clock.next()??, clock.next()??, clock.next()??);
        let clock = jiff::civil::Time::new(hour, minute, second, 1_000_000 * millis).ok()?;
        let date = Date::new(year.unwrap_or(LEAP_YEAR), month, day).ok()?;
        Some(Self { civil: date.to_datetime(clock), has_year: year.is_some() })
    }

    /// Negative if `other` is later. A missing year is the one that brings the two nearest.
    pub fn seconds_since(self, other: Self) -> f64 {
        if self.has_year && other.has_year {
            return self.civil.duration_since(other.civil).as_secs_f64();
        }
        if self.has_year {
            return -other.seconds_since(self);
        }
        let base = if other.has_year { other.civil } else { other.in_common_year() };
        let gap = |year| Some(self.civil.with().year(year).build().ok()?.duration_since(base));
        let gaps = (base.year() - 1..=base.year() + 1).filter_map(gap);
        gaps.min_by_key(|gap| gap.abs()).unwrap_or_default().as_secs_f64()
    }

    /// Earlier first. It is no `Ord`, as times without a year go round in a circle.
    pub fn order(&self, other: &Self) -> Ordering {
        self.seconds_since(*other).total_cmp(&0.0)
    }

    fn in_common_year(self) -> DateTime {
        self.civil.with().year(LEAP_YEAR + 2).build().unwrap_or(self.civil)
    }
}

fn date(stamp: &Captures<'_>) -> Option<(Option<i16>, i8, i8)> {
    let number = |name| stamp.name(name)?.as_str().parse::<i16>().ok();
    let (year, month, day) = if let Some(digits) = number("glog") {
        (None, digits / 100, digits % 100)
    } else if let Some(name) = stamp.name("name") {
        (number("year"), MONTHS.find(name.as_str())? as i16 / 3 + 1, number("day")?)
    } else {
        let either = |iso, us| number(iso).or_else(|| number(us));
        (either("y", "us_y"), either("m", "us_m")?, either("d", "us_d")?)
    };
    Some((year, month.try_into().ok()?, day.try_into().ok()?))
}

/// `14:02:31`, or with `{:#}` the date too.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = match (f.alternate(), self.has_year) {
            (false, _) => "%H:%M:%S",
            (true, false) => "%m-%d %H:%M:%S",
            (true, true) => "%Y-%m-%d %H:%M:%S",
        };
        self.civil.strftime(layout).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Time;

    #[test]
    fn each_producer_s_stamp_is_read_and_a_missing_year_is_the_nearest() {
        let midnight = Time::find("2025-12-31 23:59:59,500 INFO step").unwrap();
        for line in [
            "[E101 00:00:01.000123 a.cpp:1]",
            "W0101 00:00:01.000000 77 api.py:1]",
            "[ERROR] HCCL(1,python):2026-01-01-00:00:01.000.523 [",
            "[Thu Jan  1 00:00:01 2026] NVRM",
            "Jan 01 00:00:01 node kernel:",
            "01/01/2026 00:00:01 - INFO",
            "CANCELLED AT 2026-01-01T00:00:01 ***",
        ] {
            assert_eq!(Time::find(line).unwrap().seconds_since(midnight), 1.5, "{line}");
        }
        assert_eq!(Time::find("[00:14<1:19:25, 1.40s/it] 2025-13-01 10:00:00"), None);
    }
}
