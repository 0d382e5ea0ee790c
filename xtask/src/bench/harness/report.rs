//! A benchmark's results, as Markdown tables that can go into the docs unchanged.

use std::fmt;

use super::Timing;

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub(crate) struct Report {
    timings: Vec<[String; 6]>,
    targets: Vec<[String; 4]>,
    notes: Vec<String>,
    missed: usize,
}

impl Report {
    pub(crate) fn timing(&mut self, work: &str, program: &str, timing: &Timing) {
        self.timings.push([
            work.to_owned(),
            program.to_owned(),
            timing.runs.to_string(),
            format!("{:.2?}", timing.best),
            format!("{:.2?}", timing.median),
            format!("{:.0}", timing.peak_mb),
        ]);
    }

    /// Judges a figure. `unit` follows the numbers as it is: `"×"`, `" MB"`. A figure of `None`
    /// was not measured, and is shown as skipped.
    pub(crate) fn target(
        &mut self,
        what: &str,
        figure: impl Into<Option<f64>>,
        target: Target,
        unit: &str,
    ) {
        let figure = figure.into();
        let (wanted, met) = match target {
            Target::AtLeast(low) => (format!("at least {low}{unit}"), figure.map(|x| x >= low)),
            Target::AtMost(high) => (format!("at most {high}{unit}"), figure.map(|x| x <= high)),
        };
        let measured = figure.map_or("-".to_owned(), |figure| format!("{figure:.2}{unit}"));
        self.judge(what, measured, wanted, met);
    }

    /// Judges a target that is a yes or a no.
    pub(crate) fn requirement(&mut self, what: &str, holds: bool) {
        let measured = if holds { "yes" } else { "no" };
        self.judge(what, measured.to_owned(), "yes".to_owned(), Some(holds));
    }

    /// Adds a sentence under the tables, such as how a figure was taken.
    pub(crate) fn note(&mut self, text: &str) {
        self.notes.push(text.to_owned());
    }

    pub(crate) fn missed(&self) -> usize {
        self.missed
    }

    fn judge(&mut self, what: &str, measured: String, wanted: String, met: Option<bool>) {
        self.missed += usize::from(met == Some(false));
        let result = match met {
            Some(true) => "met",
            Some(false) => "MISSED",
            None => "skipped",
        };
        self.targets.push([what.to_owned(), measured, wanted, result.to_owned()]);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, ["Work", "Program", "Runs", "Best", "Median", "Peak MB"], &self.timings)?;
        write_table(f, ["Target", "Measured", "Wanted", "Result"], &self.targets)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "\n{note}"))
    }
}

fn write_table<const COLUMNS: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; COLUMNS],
    rows: &[[String; COLUMNS]],
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let header = header.map(str::to_owned);
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(header[column].len(), usize::max)
    });
    let rule = widths.map(|width| "-".repeat(width));
    writeln!(f)?;
    for row in [&header, &rule].into_iter().chain(rows) {
        for (cell, width) in row.iter().zip(widths) {
            write!(f, "| {cell:width$} ")?;
        }
        writeln!(f, "|")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_met_missed_or_skipped() {
        let mut report = Report::default();
        report.target("speed", 250.0, Target::AtLeast(200.0), "×");
        report.target("memory", 101.0, Target::AtMost(100.0), " MB");
        report.target("broken", f64::NAN, Target::AtMost(1.2), "×");
        report.target("peer", None, Target::AtLeast(100.0), "×");
        let expected = "
| Target | Measured  | Wanted         | Result  |
| ------ | --------- | -------------- | ------- |
| speed  | 250.00×   | at least 200×  | met     |
| memory | 101.00 MB | at most 100 MB | MISSED  |
| broken | NaN×      | at most 1.2×   | MISSED  |
| peer   | -         | at least 100×  | skipped |
";
        assert_eq!(report.to_string(), expected);
        assert_eq!(report.missed(), 2);
    }
}
