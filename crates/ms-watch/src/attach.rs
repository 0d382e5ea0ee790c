//! Looks at a job that was started without a watcher.

use std::time::{Duration, Instant};

use ms_triage::Report;

use crate::detect::Motion;
use crate::folder::{Beat, Folder};
use crate::process::{launcher_of, ranks_below};
use crate::watcher::{Job, Trails, Verdicts, copy_logs};
use crate::{Error, Settings};

const LOOK: Duration = Duration::from_secs(3);
const MAX_SAMPLES: u32 = 500;

/// Judges the job that has the process `pid` as its launcher or as one of its ranks. It is taken to
/// stand still unless the stacks of most ranks get on within [`Settings::stall`], or 3 s.
///
/// # Errors
///
/// When no rank is found, or the evidence cannot be saved.
pub fn attach(pid: u32, settings: &Settings) -> Result<Report, Error> {
    let mut ranks = ranks_below(launcher_of(pid), &[]);
    // Orphans of several jobs may have one parent.
    let own_job = ranks.iter().find(|it| it.pid == pid).map(|it| it.job.clone());
    ranks.retain(|it| own_job.as_ref().is_none_or(|job| *job == it.job));
    let job_name = ranks.first().ok_or(Error::NoRanks(pid))?.job.clone();
    let mut job = Job::of(ranks);
    let verdicts = Verdicts::new(Folder::open(settings.out.as_deref())?, settings.clone());
    let (folder, look) = (&verdicts.folder, settings.stall.unwrap_or(LOOK));
    let cannot_write = |source| Error::Folder { path: folder.root.clone(), source };
    folder.new_log("output.log").map_err(cannot_write)?;

    let is_moving = moves_within(&mut job, look);
    if let Some(refusal) = &job.stacks.refusal {
        verdicts.say(&format!("cannot read the ranks' Python stacks ({refusal}); try it as root."));
    }
    copy_logs(&job.logs, folder);
    if is_moving {
        verdicts.say("the ranks are moving, so the job does not hang.");
    } else {
        folder.save_stall(&job.sightings(look, &[])).map_err(cannot_write)?;
    }
    let report = folder.judge(&job_name)?;
    verdicts.publish(&report);
    // It is marked as ended, so that the next look in this folder puts it away.
    folder
        .beat(&Beat { job: job_name, has_ended: true, ..folder.first_beat() })
        .map_err(cannot_write)?;
    Ok(report)
}

fn moves_within(job: &mut Job, look: Duration) -> bool {
    let mut trails = Trails::default();
    // The first look at each rank is slow, so the time counts from its end.
    trails.look(job);
    let start = Instant::now();
    while start.elapsed() < look && !trails.most_show(Motion::Onward) {
        std::thread::sleep(look / MAX_SAMPLES);
        trails.look(job);
    }
    trails.most_show(Motion::Onward)
}
