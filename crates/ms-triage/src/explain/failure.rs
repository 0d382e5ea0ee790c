//! A failure, in words.

use foldhash::HashSet;
use ms_evidence::log::Status;
use ms_evidence::{Rank, Time, ranges};
use ms_ordercheck::Severity;

use super::quotes::{quote, short};
use super::victims::{self, Victims};
use crate::causes::{Blames, PROCESS_LOST};
use crate::clues::{Clue, Clues};
use crate::decide::Failure;
use crate::{Finding, Report, Verdict};

const MESSAGE_CHARS: usize = 140;
const SUPPORTING_LINES: usize = 4;
const NAMED_HOSTS: usize = 3;

pub(super) fn report(
    clues: &Clues<'_>,
    failure: &Failure<'_, '_>,
    victims: &[Victims<'_, '_>],
) -> Report {
    let Failure { row, first, blame, .. } = failure;
    let has_victims = row.blames != Blames::Job && blame.alike == 0;
    let at = time(clues, failure).map(|time| format!(" at {time}")).unwrap_or_default();
    let event = match (row.says.split_once("{message}"), first.exit().map(|exit| exit.status)) {
        (Some((verb, rest)), _) => {
            let (class, message) =
                first.headline().split_once(": ").unwrap_or((first.headline(), ""));
            let message = if message.is_empty() {
                String::new()
            } else {
                format!(": {}", short(message, MESSAGE_CHARS))
            };
            format!(
                "{verb}{}{rest}{at}{}",
                short(class, MESSAGE_CHARS),
                message.trim_end_matches('.')
            )
        }
        (_, Some(status @ Status::Code(_))) if row.code == PROCESS_LOST => {
            format!("ended with {status}{at}, and printed no reason")
        }
        _ => {
            let (what, rest) = row.says.split_at(row.says.find(", ").unwrap_or(row.says.len()));
            format!("{what}{at}{rest}")
        }
    };
    let (subject, is_plural) = subject(clues, failure);
    let event = match event.strip_prefix("was ") {
        Some(rest) if is_plural => format!("were {rest}"),
        _ => event,
    };
    let message = format!("{subject} {event}.");
    let others = if has_victims { victims::sentence(victims) } else { String::new() };
    let mut report = Report::new(Verdict::Failed, &format!("{message}{others}"));
    report.culprit_ranks.clone_from(&blame.ranks);
    report.culprit_hosts = blame.hosts.iter().map(|host| host.to_string()).collect();
    (report.cause, report.action) = (Some(row.code.clone()), Some(row.action));
    report.findings.push(Finding {
        ranks: blame.ranks.clone(),
        waiting_ranks: victims::ranks(victims),
        fix: Some(row.fix.clone()),
        evidence: lines(clues, failure).into_iter().map(quote).collect(),
        ..Finding::new(&row.code, Severity::Error, &message)
    });
    report
}

/// The line's own stamp, or else the moment at which the launcher saw the rank end.
pub(super) fn time(clues: &Clues<'_>, failure: &Failure<'_, '_>) -> Option<Time> {
    let is_culprit =
        |rank: Option<Rank>| rank.is_some() && rank == failure.blame.ranks.first().copied();
    let exits = clues
        .iter()
        .filter(|clue| clue.exit().is_some_and(|exit| !exit.was_stopped) && is_culprit(clue.rank));
    let stamps =
        failure.support.iter().copied().take(1).chain(exits).filter_map(|clue| clue.event.time);
    failure.first.event.time.or(stamps.min_by(Time::order))
}

/// Who failed, and whether those are several.
fn subject(clues: &Clues<'_>, failure: &Failure<'_, '_>) -> (String, bool) {
    let (blame, size) = (&failure.blame, clues.run.processes.least_size() as usize);
    let mut hosts = blame
        .hosts
        .iter()
        .take(NAMED_HOSTS)
        .map(|host| short(host, 80))
        .collect::<Vec<_>>()
        .join(", ");
    if let more @ 1.. = blame.hosts.len().saturating_sub(NAMED_HOSTS) {
        hosts += &format!(" and {more} more");
    }
    let on = if hosts.is_empty() { String::new() } else { format!(" on {hosts}") };
    let plural = |count: usize| if count > 1 { "s" } else { "" };
    match (failure.row.blames, blame.ranks.len(), blame.alike) {
        (Blames::Host, ..) | (Blames::Link, 0, _)
            if !hosts.is_empty() && failure.row.action != crate::Action::FixConfig =>
        {
            (format!("Host{} {hosts}", plural(blame.hosts.len())), blame.hosts.len() > 1)
        }
        (Blames::Rank, 0, 0) if size == 0 && hosts.is_empty() => ("The job".to_owned(), false),
        (Blames::Rank, 0, 0) => (format!("A rank{on}"), false),
        (Blames::Rank, 0, alike) if alike == size => (
            format!(
                "{} ranks{on}",
                if alike == 2 { "Both".to_owned() } else { format!("All {alike}") }
            ),
            true,
        ),
        (Blames::Rank, 0, alike) => (format!("{alike} ranks{on} all"), true),
        (_, 0, _) => ("The job".to_owned(), false),
        (_, count, _) => (format!("Rank{} {}{on}", plural(count), ranges(&blame.ranks)), count > 1),
    }
}

/// The first failure, a few lines that say something else about it, and how the culprit ended.
fn lines<'c, 'a>(clues: &'c Clues<'a>, failure: &Failure<'c, 'a>) -> Vec<&'c Clue<'a>> {
    let is_exit_of_culprit = |clue: &&Clue<'_>| {
        clue.exit().is_some()
            && clue.rank.is_some()
            && clue.rank == failure.blame.ranks.first().copied()
    };
    let exit = clues.iter().find(is_exit_of_culprit).filter(|_| failure.first.exit().is_none());
    let mut seen = HashSet::default();
    let gist = |clue: &Clue<'_>| -> String {
        let words = clue.headline().chars().filter(char::is_ascii_alphabetic);
        clue.exit().map_or_else(|| words.take(60).collect(), |exit| exit.status.to_string())
    };
    let all = [failure.first].into_iter().chain(failure.support.iter().copied());
    let mut lines: Vec<_> =
        all.filter(|clue| seen.insert(gist(clue))).take(SUPPORTING_LINES).collect();
    lines.extend(exit.filter(|exit| seen.insert(gist(exit))));
    lines
}
