//! One file, from its opening to the windows of its last recording.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::analysis::{Analysis, Subject};
use super::discover::Source;
use super::fingerprint::{Digester, Fingerprint, KnownLengths};
use super::job::Job;
use crate::io::read::{Channel, Fault, Format, LeftOut, Opened, Reading, Recording, Request, fault, memory};
use crate::io::rows::Rows;
use crate::limits;
use crate::prose::listed;
use crate::signal::{Labeller, Lengths, RowCounts, SourceLabels, Timeline, WindowRun, Windower};

pub enum Event {
    Windows(WindowRun, Arc<Origin>),
    /// Ends the events of a source. After a fault, its windows are void.
    End(usize, Reading<Box<FileSummary>>),
}

/// The recording that a run of windows comes from.
pub struct Origin {
    pub source: usize,
    pub recording: usize,
    pub channels: Vec<String>,
    /// Where a wide table has each of the channels.
    pub places: Vec<usize>,
    /// Empty if each channel is one.
    pub subjects: Vec<Subject>,
    pub rate: f64,
    pub epoch: Option<i64>,
    pub names: Arc<Names>,
    pub label_shift: i64,
    /// The bytes of the file that lie before this recording, and that each of its rows stands for.
    pub progress: (f64, f64),
}

impl Origin {
    pub fn subject(&self, index: u32) -> &str {
        self.subjects.get(index as usize).map_or_else(|| &self.channels[index as usize], |subject| &subject.name)
    }
}

/// Of a whole source.
#[derive(Default)]
pub struct Names {
    pub channels: Vec<String>,
    pub labels: SourceLabels,
    pub recordings: usize,
}

#[derive(Default)]
pub struct FileSummary {
    pub names: Arc<Names>,
    pub notes: Vec<String>,
    /// For each recording, with its number of channels.
    pub recordings: Vec<(Lengths, usize, RowCounts)>,
    /// In the labels' time.
    pub span: [i64; 2],
    /// The channels that state a unit.
    pub units: Vec<Channel>,
    /// Whether any of its dates are in UTC, and whether any are local.
    pub utc_times: bool,
    pub local_times: bool,
    pub fingerprint: Fingerprint,
}

/// What all files of a sweep are read with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a Job,
    pub analysis: &'a dyn Analysis,
    pub labeller: &'a Labeller,
    pub sources: &'a [Source],
    /// The place of each channel in a wide table.
    pub wide: Option<&'a HashMap<String, usize>>,
    /// `None` where there is nothing to compare a file with, so that it needs no fingerprint.
    pub known: Option<&'a KnownLengths>,
    pub keeps_stamps: bool,
}

/// A recording, and the indices of its wanted channels.
type Wanted = (Recording, Vec<usize>);

/// The recordings that have wanted channels, and a note on each wanted channel that cannot be read.
pub fn open_wanted(job: &Job, source: &Source) -> Reading<(Vec<Wanted>, Vec<String>)> {
    let request = Request::of_samples(&job.conventions, job.memory as u64);
    let Opened { recordings, mut left_out, notes } = match &source.memory {
        Some(table) => memory::open(table, &request)?,
        None => Format::of(&source.input, &job.conventions).open(&source.input, &request)?,
    };
    let lists: Vec<_> = recordings.iter().map(|recording| &recording.channels[..]).collect();
    let wanted = job.choose(&lists, &mut left_out)?;
    LeftOut::check(&left_out).or_else(|fault| fault!("{}; ‹channels› can leave it out", fault.0))?;
    let mut chosen: Vec<_> = recordings.into_iter().zip(wanted).filter(|(_, wanted)| !wanted.is_empty()).collect();
    let untimed = (job.channels.is_empty() && job.rate.is_none()).then(|| leave_out_untimed(&mut chosen)).flatten();
    Ok((chosen, left_out.iter().map(ToString::to_string).chain(untimed).chain(notes).collect()))
}

/// Beside a recording, files keep small arrays with no rate, such as the places of the sensors.
fn leave_out_untimed(recordings: &mut Vec<Wanted>) -> Option<String> {
    let is_timed = |recording: &Recording| recording.rate.is_some() || recording.stamped;
    let longest =
        recordings.iter().filter(|(recording, _)| is_timed(recording)).map(|(recording, _)| recording.length).max();
    let untimed: Vec<_> =
        recordings.extract_if(.., |(recording, _)| !is_timed(recording) && Some(recording.length) < longest).collect();
    (!untimed.is_empty()).then(|| {
        format!("these short arrays have no rate, and are not read as channels: {}", listed(&channel_names(&untimed)))
    })
}

fn channels_of(recordings: &[Wanted]) -> impl Iterator<Item = &Channel> {
    recordings.iter().flat_map(|(recording, wanted)| wanted.iter().map(|&index| &recording.channels[index]))
}

pub fn channel_names(recordings: &[Wanted]) -> Vec<String> {
    channels_of(recordings).map(|channel| channel.name.clone()).collect()
}

fn places(wide: &HashMap<String, usize>, channels: &[String]) -> Reading<Vec<usize>> {
    let place = |name| match wide.get(name) {
        Some(&place) => Ok(place),
        None => {
            fault!("the wide table has no columns for its channel `{name}`; start the table again with ‹overwrite›")
        }
    };
    channels.iter().map(place).collect()
}

pub struct OpenFile<'a> {
    context: Context<'a>,
    index: usize,
    block_bytes: usize,
    waiting: VecDeque<(Recording, Vec<usize>)>,
    current: Option<Current<'a>>,
    /// The memory that its readers need beside the blocks.
    pub working_bytes: u64,
    /// Those that were too short for a window.
    short_channels: Vec<String>,
    bytes_per_row: f64,
    outcome: FileSummary,
}

struct Current<'a> {
    digester: Option<Digester<'a>>,
    timeline: Timeline,
    windower: Windower,
    shape: Lengths,
    origin: Arc<Origin>,
}

impl<'a> OpenFile<'a> {
    pub fn new(context: Context<'a>, index: usize, block_bytes: usize) -> Reading<Self> {
        let source = &context.sources[index];
        let (waiting, mut notes) = open_wanted(context.job, source)?;
        let needs = waiting.iter().map(|(recording, wanted)| recording.blocks.working_bytes(wanted));
        let working_bytes = needs.max().unwrap_or(0);
        limits::check_chunks(working_bytes, context.job.memory as u64).map_err(Fault::new)?;
        let (channels, labels) =
            (channel_names(&waiting), context.labeller.of(&source.name, source.folder.as_deref())?);
        let names = Arc::new(Names { channels, labels, recordings: waiting.len() });
        notes.extend(waiting.iter().filter_map(|(recording, _)| recording.note.clone()));
        let units = channels_of(&waiting).filter(|channel| channel.unit.is_some()).cloned().collect();
        let [utc_times, local_times] = [true, false]
            .map(|utc| waiting.iter().any(|(recording, _)| recording.epoch.is_some() && recording.utc == utc));
        let span = [i64::MAX, i64::MIN];
        let outcome = FileSummary { names, notes, span, units, utc_times, local_times, ..FileSummary::default() };
        let bytes_per_row =
            source.bytes() as f64 / waiting.iter().map(|(recording, _)| recording.length as f64).sum::<f64>().max(1.0);
        Ok(Self {
            context,
            index,
            block_bytes,
            waiting: waiting.into(),
            current: None,
            working_bytes,
            short_channels: Vec::new(),
            bytes_per_row,
            outcome,
        })
    }

    /// `None` if it is too slow for the window, and other channels of the file may not be.
    fn begin(&mut self, recording: Recording, wanted: Vec<usize>) -> Reading<Option<Current<'a>>> {
        let Context { job, analysis, .. } = self.context;
        let channels = Vec::from_iter(wanted.iter().map(|&index| recording.channels[index].name.clone()));
        let (epoch, utc, name) = (recording.epoch, recording.utc, &channels[0]);
        let timeline = Timeline::open(recording, wanted, self.block_bytes, job.rate)?;
        let Some(rate) = timeline.rate else { fault!("it gives no rate for the channel `{name}`: give ‹rate›") };
        let subjects =
            || if analysis.rows() == Rows::OfChannels { Ok(Vec::new()) } else { analysis.subjects(&channels) };
        let (shape, subjects) = match job
            .shape(analysis, rate)
            .and_then(|shape| Ok((shape, subjects()?)))
            .map_err(|error| format!("at {rate} Hz, {}", error.text()))
        {
            Ok(found) => found,
            Err(cause) if self.waiting.is_empty() && self.outcome.recordings.is_empty() => {
                return Err(Fault::new(cause));
            }
            Err(cause) => {
                let names = listed(&channels);
                self.outcome.notes.push(format!("these channels are left out: {names} ({cause})"));
                return Ok(None);
            }
        };
        let done = &self.outcome.recordings;
        let origin = Origin {
            source: self.index,
            recording: done.len(),
            places: self.context.wide.map_or(Ok(Vec::new()), |wide| places(wide, &channels))?,
            channels,
            subjects,
            rate,
            epoch,
            names: self.outcome.names.clone(),
            label_shift: self.outcome.names.labels.shift(epoch, utc, timeline.first_time())?,
            progress: (
                done.iter().map(|(.., tally)| tally.rows as f64).sum::<f64>() * self.bytes_per_row,
                self.bytes_per_row,
            ),
        };
        // Outside a folder, undated files are never taken for each other.
        let is_compared = |_: &_| self.context.keeps_stamps || epoch.is_some();
        let digester =
            self.context.known.filter(is_compared).map(|known| Digester::new(&origin.channels, rate, epoch, known));
        Ok(Some(Current { digester, timeline, windower: Windower::new(shape), shape, origin: Arc::new(origin) }))
    }

    /// Reads about one block. Returns the outcome once the file is done.
    pub fn advance(&mut self, events: &mut Vec<Event>) -> Reading<Option<FileSummary>> {
        let mut bytes = 0;
        while bytes < self.block_bytes / 2 {
            let current = match (&mut self.current, self.waiting.is_empty()) {
                (Some(current), _) => current,
                (None, true) => return Ok(Some(self.finish())),
                (None, false) => {
                    let (recording, wanted) = self.waiting.pop_front().expect("it is not empty");
                    let Some(current) = self.begin(recording, wanted)? else { continue };
                    self.current.insert(current)
                }
            };
            let piece = current.timeline.next()?;
            let ended = piece.is_none();
            bytes +=
                piece.as_ref().map_or(0, |piece| piece.block.rows() * current.origin.channels.len() * size_of::<f64>());
            if let Some((digester, piece)) = current.digester.as_mut().zip(piece.as_ref()) {
                digester.push(piece, &mut self.outcome.fingerprint);
            }
            events.extend(
                current.windower.push(piece)?.into_iter().map(|run| Event::Windows(run, current.origin.clone())),
            );
            if let Some(Current { windower: Windower { tally, .. }, shape, origin, timeline, digester }) =
                self.current.take_if(|_| ended)
            {
                if let Some([first, last]) =
                    tally.span.map(|span| span.map(|time| time.saturating_add(origin.label_shift)))
                {
                    self.outcome.span = [self.outcome.span[0].min(first), self.outcome.span[1].max(last)];
                }
                self.outcome.recordings.push((shape, origin.channels.len(), tally));
                self.outcome.notes.extend(timeline.notes());
                if tally.windows == 0 {
                    self.short_channels.extend_from_slice(&origin.channels);
                }
                digester.into_iter().for_each(|digester| digester.finish(&mut self.outcome.fingerprint));
            }
        }
        Ok(None)
    }

    fn finish(&mut self) -> FileSummary {
        let mut outcome = std::mem::take(&mut self.outcome);
        let short = &self.short_channels;
        match short.len() {
            0 => {}
            all if all == outcome.names.channels.len() => {
                outcome.notes.push("it is too short for a window, and has no rows".into())
            }
            _ => outcome
                .notes
                .push(format!("these channels are too short for a window, and have no rows: {}", listed(short))),
        }
        outcome
    }
}
