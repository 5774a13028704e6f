//! How large a table will be, from the headers of a few of its files.

use std::path::Path;

use rayon::prelude::*;

use super::discover::Source;
use super::file::open_wanted;
use super::{Analysis, Job};
use crate::io::read::{Reading, contain_panics};
use crate::io::table::atomic::folder_of;
use crate::io::table::has_extension;
use crate::prose::bytes;
use crate::signal::{Timeline, resampled_length};
use crate::{Error, Result, limits};

/// Files of each extension that are opened. The others are taken to give as much for each of their bytes.
const OPENED_FILES: usize = 8;
const GLANCE_BYTES: usize = 1 << 15;
/// Of a row, in Parquet.
const KEY_BYTES: u64 = 24;
/// A float32 as text, over its four bytes.
const TEXT_FACTOR: f64 = 3.0;

/// `None` unless the analysis states the size of its rows, and some file can be opened.
pub fn table_bytes(job: &Job, analysis: &dyn Analysis, sources: &[Source]) -> Option<u64> {
    analysis.has_large_rows().then_some(())?;
    let extension = |source: &Source| source.path.extension().map(ToOwned::to_owned);
    let mut sorted = Vec::from_iter(sources);
    sorted.sort_by_cached_key(|source| (extension(source), source.bytes()));
    let size = |source: &Source| source.bytes().max(1) as f64;
    let of_like_files = |files: &[&Source]| {
        // From the largest down, since those count the most.
        let opened = files.par_iter().rev().step_by(files.len().div_ceil(OPENED_FILES));
        let found: Vec<_> = opened
            .filter_map(|source| Some((contain_panics(|| of_file(job, analysis, source)).ok()? as f64, size(source))))
            .collect();
        let (written, read) = found.into_iter().reduce(|all, own| (all.0 + own.0, all.1 + own.1))?;
        Some(written / read * files.iter().map(|source| size(source)).sum::<f64>())
    };
    let all = sorted.chunk_by(|a, b| extension(a) == extension(b)).filter_map(of_like_files).reduce(|a, b| a + b)?;
    Some((all * if has_extension(&job.output, "csv") { TEXT_FACTOR } else { 1.0 }) as u64)
}

/// If it has no break.
fn of_file(job: &Job, analysis: &dyn Analysis, source: &Source) -> Reading<u64> {
    let mut total = 0_u64;
    for (recording, wanted) in open_wanted(job, source)?.0 {
        let (rows, channels) = (recording.length, wanted.len() as u64);
        let rate = Timeline::glance(recording, vec![wanted[0]], GLANCE_BYTES, job.rate)?.rate;
        let Some(lengths) = rate.and_then(|rate| job.shape(analysis, rate).ok()) else { continue };
        let rows = resampled_length(rows, lengths.ratio()) as usize;
        let (window, hop) = lengths.sliding.unwrap_or((rows.min(crate::LONGEST_WINDOW), rows.max(1)));
        if rows >= window.max(lengths.shortest()) {
            let row_bytes = KEY_BYTES + analysis.row_bytes(window, lengths.rate);
            total = total.saturating_add((((rows - window) / hop + 1) as u64 * channels).saturating_mul(row_bytes));
        }
    }
    Ok(total)
}

pub fn check_room(job: &Job, needed: u64, in_memory: bool) -> Result<()> {
    if in_memory {
        return check_memory(needed);
    }
    let folder = if job.writes_folder() { &job.output } else { folder_of(&job.output) };
    match free_disk(folder).filter(|&free| free < needed) {
        Some(free) => Err(Error::output(
            &job.output,
            format!(
                "it would take about {}, and the disk has {} free; choose fewer ‹channels›, a longer ‹hop› or a lower \
                resolution",
                bytes(needed),
                bytes(free)
            ),
        )),
        None => Ok(()),
    }
}

/// For a result of so many bytes, which is held twice while its pieces are joined.
pub fn check_memory(size: u64) -> Result<()> {
    // Small needs are not worth asking the system.
    let Some(limit) = (size > 1 << 25).then(limits::memory).filter(|&limit| size > limit / 2) else { return Ok(()) };
    Err(Error::Failed(format!(
        "the result would take about {}, over half of the {} of memory that there is; write it to files instead",
        bytes(size),
        bytes(limit)
    )))
}

#[cfg(target_os = "linux")]
fn free_disk(folder: &Path) -> Option<u64> {
    // Some network file systems report no size at all.
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(target_os = "linux"))]
fn free_disk(_: &Path) -> Option<u64> {
    None
}
