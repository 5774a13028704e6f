//! Reads a file of a station: its recordings, each with the other sensors on its time grid.

use std::sync::{Arc, Mutex, PoisonError};

use super::discover::Source;
use super::file::{Context, FileSummary, Wanted, open_wanted};
use crate::io::read::{Fault, Reading, fault};
use crate::io::table::stamp::StationStamp;
use crate::signal::{Member, Staged, Staging, Timeline};

const BLOCK_BYTES: usize = 1 << 20;

/// What a sweep that joins files knows of one before it reads it.
pub struct Membership {
    pub stamp: StationStamp,
    /// `None` for a file that stands alone. It is taken when the file is read, which frees its companions in time.
    pub work: Mutex<Option<Reading<StationWork>>>,
}

pub struct StationWork {
    /// If the file has been surveyed in this run.
    pub summary: Option<FileSummary>,
    /// What the station calls the file's channels.
    pub channels: Vec<String>,
    /// Of those of its recordings that give a time grid. The others' samples are in the rows of earlier sensors.
    pub grids: Vec<Grid>,
}

/// A recording that gives the time grid where no earlier sensor does.
pub struct Grid {
    /// The station's.
    pub channels: Vec<String>,
    pub intervals: Vec<[i64; 2]>,
    /// It comes first.
    pub recordings: Vec<Companion>,
    pub rate: f64,
}

pub struct Companion {
    pub file: Arc<SharedFile>,
    pub recording: usize,
    pub sensor: usize,
    pub places: Vec<usize>,
}

/// A file that is read once for all the grids that it lies on.
pub struct SharedFile {
    source: Source,
    staged: Mutex<Option<Arc<Vec<StagedRecording>>>>,
}

#[derive(Clone)]
pub struct StagedRecording {
    pub staged: Arc<Staged>,
    pub channels: usize,
    pub epoch: Option<i64>,
    pub utc: bool,
    pub first_time: i64,
}

impl SharedFile {
    pub fn new(source: Source) -> Self {
        Self { source, staged: Mutex::default() }
    }

    /// No lock is held while it is read, since a waiting thread of the pool may take up another reader's work.
    fn staged(&self, context: Context, staging: &Staging) -> Reading<Arc<Vec<StagedRecording>>> {
        let kept = || self.staged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(staged) = kept().clone() {
            return Ok(staged);
        }
        let stage = |(recording, wanted): Wanted| {
            let (epoch, utc, channels) = (recording.epoch, recording.utc, wanted.len());
            let timeline = Timeline::open(recording, wanted, BLOCK_BYTES, context.job.rate)?;
            let (Some(rate), first_time) = (timeline.rate, timeline.first_time()) else { fault!("it has changed") };
            let staged = Arc::new(staging.stage(timeline, rate, epoch.unwrap_or(0))?);
            Ok(StagedRecording { staged, channels, epoch, utc, first_time })
        };
        let staged = open_wanted(context.job, &self.source)?.0.into_iter().map(stage).collect::<Reading<_>>()?;
        Ok(kept().get_or_insert(Arc::new(staged)).clone())
    }
}

impl Grid {
    /// The recording that gives the grid, and all members with that first.
    pub fn stage(&self, context: Context, staging: &Staging) -> Reading<(StagedRecording, Vec<Member>)> {
        let (mut first, mut members) = (None, Vec::new());
        for Companion { file, recording, sensor, places } in &self.recordings {
            let read = || match file.staged(context, staging)?.get(*recording) {
                Some(own) if own.channels == places.len() => Ok(own.clone()),
                _ => fault!("it has changed while it was read"),
            };
            let own = read().map_err(|cause: Fault| Fault(cause.0.at(format_args!("in `{}`", file.source.name))))?;
            members.push(Member { staged: own.staged.clone(), sensor: *sensor, places: places.clone() });
            first.get_or_insert(own);
        }
        Ok((first.expect("a grid has its own recording"), members))
    }
}
