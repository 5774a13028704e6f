//! One file, from its opening to the windows of its last recording.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use super::file::{Context, Event, FileSummary, Origin, Wanted, rate_of};
use super::fingerprint::Digester;
use super::joining::{Grid, StationWork};
use super::survey::survey;
use super::wide::places;
use crate::io::read::{Fault, Reading};
use crate::io::rows::Rows;
use crate::prose::listed;
use crate::signal::{Aligner, Lengths, Staging, Timeline, Windower};

pub struct OpenFile<'a> {
    context: Context<'a>,
    staging: &'a Staging,
    index: usize,
    block_bytes: usize,
    waiting: VecDeque<Waiting>,
    current: Option<Current<'a>>,
    /// The memory that it needs beside the blocks.
    pub working_bytes: u64,
    /// Those that were too short for a window.
    short_channels: Vec<String>,
    bytes_per_row: f64,
    summary: FileSummary,
}

enum Waiting {
    Alone(Wanted),
    InStation(Grid),
}

struct Current<'a> {
    pieces: Pieces<'a>,
    windower: Windower,
    lengths: Lengths,
    origin: Arc<Origin>,
}

enum Pieces<'a> {
    Alone(Timeline, Option<Digester<'a>>),
    Aligned(Aligner),
}

/// When a recording's samples were taken.
struct Timing {
    rate: f64,
    epoch: Option<i64>,
    utc: bool,
    first_time: i64,
}

impl<'a> OpenFile<'a> {
    pub fn new(context: Context<'a>, staging: &'a Staging, index: usize, block_bytes: usize) -> Reading<Self> {
        let source = &context.sources[index];
        let work =
            source.station.as_ref().and_then(|own| own.work.lock().unwrap_or_else(PoisonError::into_inner).take());
        let (summary, waiting, working_bytes, rows) = match work.transpose()? {
            None => {
                let (summary, recordings, working_bytes) = FileSummary::open(context, source)?;
                let rows = recordings.iter().map(|(recording, _)| recording.length).sum();
                (summary, recordings.into_iter().map(Waiting::Alone).collect(), working_bytes, rows)
            }
            Some(StationWork { summary, channels, grids }) => {
                let known = context.known.expect("a sweep that joins files compares them");
                let mut summary = summary.map_or_else(|| survey(context, source, known).map(|found| found.0), Ok)?;
                summary.units = summary.units_under(&channels);
                // A window is copied once from its blocks, and may have a second column for each channel.
                let window_bytes = |grid: &Grid| {
                    let samples = context.job.file_samples(grid.rate).unwrap_or(crate::LONGEST_WINDOW);
                    (4 * grid.channels.len() * size_of::<f64>()) as u64 * samples as u64
                };
                let (working_bytes, rows) =
                    (grids.iter().map(window_bytes).max().unwrap_or(0), summary.samples / channels.len().max(1) as u64);
                (summary, grids.into_iter().map(Waiting::InStation).collect(), working_bytes, rows)
            }
        };
        let (bytes_per_row, short_channels) = (source.bytes() as f64 / rows.max(1) as f64, Vec::new());
        Ok(Self {
            context,
            staging,
            index,
            block_bytes,
            waiting,
            current: None,
            working_bytes,
            short_channels,
            bytes_per_row,
            summary,
        })
    }

    fn begin(&mut self, waiting: Waiting) -> Reading<Option<Current<'a>>> {
        let Context { job, analysis, known, keeps_stamps, .. } = self.context;
        match waiting {
            Waiting::Alone((recording, wanted)) => {
                let channels = Vec::from_iter(wanted.iter().map(|&index| recording.channels[index].name.clone()));
                let (epoch, utc) = (recording.epoch, recording.utc);
                let timeline = Timeline::open(recording, wanted, self.block_bytes, job.rate)?;
                let timing =
                    Timing { rate: rate_of(&timeline, &channels)?, epoch, utc, first_time: timeline.first_time() };
                // Outside a folder, undated files are never taken for each other.
                let known = known.filter(|_| keeps_stamps || epoch.is_some());
                let digester = known.map(|known| Digester::new(&channels, timing.rate, epoch, known));
                self.current(channels, timing, |_| Pieces::Alone(timeline, digester))
            }
            Waiting::InStation(grid) => {
                let (own, members) = grid.stage(self.context, self.staging)?;
                let timing =
                    Timing { rate: own.staged.rate, epoch: own.epoch, utc: own.utc, first_time: own.first_time };
                // The features of a single channel are those of its samples as they are.
                let (count, resamples) = (grid.channels.len(), analysis.rows() != Rows::OfChannels);
                let times = (&grid.intervals[..], own.epoch.unwrap_or(0));
                self.current(grid.channels, timing, |lengths| {
                    Pieces::Aligned(Aligner::new(members, count, times, lengths.in_file(), resamples))
                })
            }
        }
    }

    /// `None` if the analysis cannot take these channels, and may take others of the file.
    fn current(
        &mut self,
        channels: Vec<String>,
        Timing { rate, epoch, utc, first_time }: Timing,
        pieces: impl FnOnce(Lengths) -> Pieces<'a>,
    ) -> Reading<Option<Current<'a>>> {
        let (Context { job, analysis, wide, .. }, summary) = (self.context, &mut self.summary);
        let subjects =
            || if analysis.rows() == Rows::OfChannels { Ok(Vec::new()) } else { analysis.subjects(&channels) };
        let lengths = job.shape(analysis, rate).map_err(|error| format!("at {} Hz, {}", rate as f32, error.text()));
        let (lengths, subjects) = match lengths
            .and_then(|lengths| Ok((lengths, subjects().map_err(|error| error.text().to_owned())?)))
        {
            Ok(found) => found,
            Err(cause) if self.waiting.is_empty() && summary.recordings.is_empty() => return Err(Fault::new(cause)),
            Err(cause) => {
                summary.notes.push(format!("these channels are left out: {} ({cause})", listed(&channels)));
                return Ok(None);
            }
        };
        if analysis.rows() == Rows::OfPairs && channels.len() == 1 {
            summary
                .notes
                .push("a channel has no other to be paired with: none has the same dates, rate and label".into());
        }
        let rows_done = summary.recordings.iter().map(|(_, counts)| counts.rows as f64).sum::<f64>();
        let origin = Origin {
            source: self.index,
            recording: summary.recordings.len(),
            places: wide.map_or(Ok(Vec::new()), |wide| places(wide, &channels))?,
            channels,
            subjects,
            rate: lengths.rate,
            epoch,
            names: summary.names.clone(),
            label_shift: summary.names.labels.shift(epoch, utc, first_time)?,
            progress: (rows_done * self.bytes_per_row, self.bytes_per_row),
        };
        let pieces = pieces(lengths);
        let interpolated = if let Pieces::Aligned(aligner) = &pieces { aligner.resampled.clone() } else { Vec::new() };
        Ok(Some(Current { pieces, windower: Windower::new(lengths, interpolated), lengths, origin: Arc::new(origin) }))
    }

    /// Reads about one block. Returns the summary once the file is done.
    pub fn advance(&mut self, events: &mut Vec<Event>) -> Reading<Option<FileSummary>> {
        let mut bytes = 0;
        while bytes < self.block_bytes / 2 {
            let Some(current) = &mut self.current else {
                let Some(waiting) = self.waiting.pop_front() else { return Ok(Some(self.finish())) };
                self.current = self.begin(waiting)?;
                continue;
            };
            let piece = match &mut current.pieces {
                Pieces::Aligned(aligner) => aligner.next()?,
                Pieces::Alone(timeline, digester) => {
                    let piece = timeline.next()?;
                    digester
                        .iter_mut()
                        .zip(&piece)
                        .for_each(|(digester, piece)| digester.push(piece, &mut self.summary.fingerprint));
                    piece
                }
            };
            let ended = piece.is_none();
            bytes +=
                piece.as_ref().map_or(0, |piece| piece.block.rows() * piece.block.columns.len() * size_of::<f64>());
            events.extend(
                current.windower.push(piece)?.into_iter().map(|run| Event::Windows(run, current.origin.clone())),
            );
            self.current.take_if(|_| ended).into_iter().for_each(|current| self.end(current));
        }
        Ok(None)
    }

    fn end(&mut self, Current { pieces, windower: Windower { tally: counts, .. }, lengths, origin }: Current) {
        let (summary, used) = (&mut self.summary, counts.rows.saturating_sub(counts.dropped));
        match pieces {
            Pieces::Alone(timeline, digester) => {
                summary.cover(&counts, origin.label_shift);
                summary.samples += origin.channels.len() as u64 * counts.rows;
                summary.samples_in_windows += origin.channels.len() as u64 * used;
                summary.notes.extend(timeline.notes());
                digester.into_iter().for_each(|digester| digester.finish(&mut summary.fingerprint));
            }
            Pieces::Aligned(aligner) => {
                summary.samples_in_windows +=
                    (aligner.supplied as f64 * used as f64 / counts.rows as f64).round() as u64;
            }
        }
        summary.recordings.push((lengths, counts));
        if counts.windows == 0 {
            self.short_channels.extend_from_slice(&origin.channels);
        }
    }

    fn finish(&mut self) -> FileSummary {
        let (mut summary, short) = (std::mem::take(&mut self.summary), &self.short_channels);
        match short.len() {
            0 => {}
            all if all == summary.names.channels.len() => {
                summary.notes.push("it is too short for a window, and has no rows".into())
            }
            _ => summary
                .notes
                .push(format!("these channels are too short for a window, and have no rows: {}", listed(short))),
        }
        summary
    }
}
