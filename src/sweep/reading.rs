//! Reads several files at once, and hands on their windows in the order of the files.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::Scope;

use rayon::ThreadPool;

use super::discover::Source;
use super::job::Job;
use crate::Settings;
use crate::read::{Fault, Format, Reading, Recording, contain_panics, fault, memory};
use crate::window::{Labeller, Run, Shape, SourceLabels, Tally, Timeline, Windower};

/// More files at once gain nothing: each is read by all threads.
const MOST_READERS: usize = 8;
/// Files that each reader may be ahead by, and blocks that each file may be.
const FILES_AHEAD: usize = 3;
const BLOCKS_AHEAD: usize = 1;

pub enum Event {
    Windows(Run, Arc<Origin>),
    /// Ends the events of a source. After a fault, its windows are void.
    End(usize, Reading<Outcome>),
}

/// The recording that a run of windows comes from.
pub struct Origin {
    pub source: usize,
    pub recording: usize,
    /// Among the source's wanted channels.
    pub first_channel: usize,
    pub rate: f64,
    pub epoch: Option<i64>,
    pub names: Arc<Names>,
    pub label_shift: i64,
    /// The bytes of the file that lie before this recording, and that each of its rows stands for.
    pub progress: (f64, f64),
}

/// What the indices in a source's keys stand for.
#[derive(Default)]
pub struct Names {
    pub channels: Vec<String>,
    /// Where a wide table has each of the channels.
    pub places: Vec<usize>,
    pub labels: SourceLabels,
    pub recordings: usize,
}

#[derive(Default)]
pub struct Outcome {
    pub names: Arc<Names>,
    pub notes: Vec<String>,
    /// For each recording, with its number of channels.
    pub recordings: Vec<(Shape, usize, Tally)>,
    /// In the labels' time.
    pub span: [i64; 2],
}

#[derive(Clone, Copy)]
pub struct Readers<'a> {
    pub job: &'a Job,
    pub settings: &'a Settings,
    pub labeller: &'a Labeller,
    pub sources: &'a [Source],
    pub wide: Option<&'a [String]>,
    pub pool: &'a ThreadPool,
}

impl<'a> Readers<'a> {
    /// The readers stop when the iterator is dropped.
    pub fn start(self, scope: &'a Scope<'a, '_>) -> impl Iterator<Item = Event> + use<> {
        let count = self.pool.current_num_threads().min(MOST_READERS).min(self.sources.len());
        let blocks_alive = (count * FILES_AHEAD).min(self.sources.len()).max(1) * (BLOCKS_AHEAD + 2);
        let block_bytes = (self.job.memory / 4 / blocks_alive).clamp(1 << 16, self.pool.current_num_threads() << 21);
        let (queue, files) = sync_channel::<Receiver<Vec<Event>>>(count * (FILES_AHEAD - 1));
        let next = Arc::new(Mutex::new((0..self.sources.len(), queue)));
        for next in vec![next; count] {
            scope.spawn(move || {
                // A file takes its place in the queue under the lock, so the queue is in order.
                let claim = || {
                    let (left, queue) = &mut *next.lock().ok()?;
                    let (group, (sender, events)) = (self.next_group(left, block_bytes)?, sync_channel(BLOCKS_AHEAD));
                    queue.send(events).ok().map(|()| (group, sender))
                };
                while let Some((group, sender)) = claim() {
                    self.send_group(group, block_bytes, |events| sender.send(events).is_ok());
                }
            });
        }
        files.into_iter().flatten().flatten()
    }

    /// All events at once, read on the pool.
    pub fn all(self) -> impl Iterator<Item = Event> + use<> {
        let mut events = Vec::new();
        self.send_group(0..self.sources.len(), 1 << 22, |more| {
            events.extend(more);
            true
        });
        events.into_iter()
    }

    /// Takes the next file from `left`, and more while they are too small to be worth a turn each.
    fn next_group(self, left: &mut Range<usize>, block_bytes: usize) -> Option<Range<usize>> {
        let (first, mut bytes) = (left.next()?, 0);
        // Compressed files grow in memory.
        let is_small = |source: &&Source| {
            bytes += source.bytes + 4096;
            bytes < block_bytes as u64 / 8
        };
        left.start = left.start.max(first + self.sources[first..].iter().take_while(is_small).count());
        Some(first..left.start)
    }

    /// All work is done on the pool, so that `--threads` holds, and all waiting off it.
    fn send_group(self, mut group: Range<usize>, block_bytes: usize, mut send: impl FnMut(Vec<Event>) -> bool) {
        let mut file = None;
        while !group.is_empty() {
            let mut events = Vec::new();
            self.pool.install(|| {
                while !group.is_empty() {
                    let step = contain_panics(|| match &mut file {
                        None => file.insert(OpenFile::new(self, group.start, block_bytes)?).advance(&mut events),
                        Some(file) => file.advance(&mut events),
                    });
                    let Some(outcome) = step.transpose() else { break };
                    events.push(Event::End(group.start, outcome));
                    (file, group.start) = (None, group.start + 1);
                }
            });
            if !send(events) {
                return;
            }
        }
    }
}

/// The recordings that have wanted channels, with the indices of those.
pub fn open_wanted(job: &Job, source: &Source) -> Reading<Vec<(Recording, Vec<usize>)>> {
    let recordings = match &source.memory {
        Some(table) => memory::open(table, &job.conventions)?,
        None => Format::of_named(&source.path).open(&source.path, &job.conventions)?,
    };
    let wanted = job.choose(&recordings.iter().map(|recording| &recording.channels[..]).collect::<Vec<_>>())?;
    let mut chosen: Vec<_> = recordings.into_iter().zip(wanted).filter(|(_, wanted)| !wanted.is_empty()).collect();
    if job.channels.is_empty() && job.rate.is_none() {
        pass_over_untimed(&mut chosen);
    }
    Ok(chosen)
}

/// Beside a recording, files keep small arrays with no rate, such as the places of the sensors.
fn pass_over_untimed(recordings: &mut Vec<(Recording, Vec<usize>)>) {
    let is_timed = |recording: &Recording| recording.rate.is_some() || recording.stamped;
    let longest =
        recordings.iter().filter(|(recording, _)| is_timed(recording)).map(|(recording, _)| recording.length).max();
    let untimed: Vec<_> =
        recordings.extract_if(.., |(recording, _)| !is_timed(recording) && Some(recording.length) < longest).collect();
    if let [first, others @ ..] = &channel_names(&untimed)[..] {
        recordings[0].0.note =
            Some(format!("`{first}` and {} more short channels have no rate, and were passed over", others.len()));
    }
}

pub fn channel_names(recordings: &[(Recording, Vec<usize>)]) -> Vec<String> {
    recordings
        .iter()
        .flat_map(|(recording, wanted)| wanted.iter().map(|&index| recording.channels[index].name.clone()))
        .collect()
}

fn places(wide: &[String], channels: &[String]) -> Reading<Vec<usize>> {
    let place = |name| match wide.iter().position(|known| known == name) {
        Some(place) => Ok(place),
        None => {
            fault!("the wide table has no columns for its channel `{name}`; start the table again with --overwrite")
        }
    };
    channels.iter().map(place).collect()
}

struct OpenFile<'a> {
    readers: Readers<'a>,
    index: usize,
    block_bytes: usize,
    waiting: VecDeque<(Recording, Vec<usize>)>,
    current: Option<Current>,
    bytes_per_row: f64,
    outcome: Outcome,
}

struct Current {
    timeline: Timeline,
    windower: Windower,
    shape: Shape,
    channels: usize,
    origin: Arc<Origin>,
}

impl<'a> OpenFile<'a> {
    fn new(readers: Readers<'a>, index: usize, block_bytes: usize) -> Reading<Self> {
        let source = &readers.sources[index];
        let waiting = open_wanted(readers.job, source)?;
        let (channels, labels) =
            (channel_names(&waiting), readers.labeller.of(&source.name, source.folder.as_deref())?);
        let places = readers.wide.map_or(Ok(Vec::new()), |wide| places(wide, &channels))?;
        let names = Arc::new(Names { channels, places, labels, recordings: waiting.len() });
        let notes = waiting.iter().filter_map(|(recording, _)| recording.note.clone()).collect();
        let outcome = Outcome { names, notes, recordings: Vec::new(), span: [i64::MAX, i64::MIN] };
        let bytes_per_row =
            source.bytes as f64 / waiting.iter().map(|(recording, _)| recording.length as f64).sum::<f64>().max(1.0);
        Ok(Self { readers, index, block_bytes, waiting: waiting.into(), current: None, bytes_per_row, outcome })
    }

    fn begin(&self, recording: Recording, wanted: Vec<usize>) -> Reading<Current> {
        let Readers { job, settings, .. } = self.readers;
        let (epoch, channels, name) = (recording.epoch, wanted.len(), recording.channels[wanted[0]].name.clone());
        let timeline = Timeline::open(recording, wanted, self.block_bytes, job.rate)?;
        let Some(rate) = timeline.rate else { fault!("it gives no rate for the channel `{name}`: give --rate") };
        let shape = job.shape(settings, rate).map_err(|error| Fault(format!("at {rate} Hz, {error}")))?;
        let done = &self.outcome.recordings;
        let origin = Origin {
            source: self.index,
            recording: done.len(),
            first_channel: done.iter().map(|(_, channels, _)| channels).sum(),
            rate,
            epoch,
            names: self.outcome.names.clone(),
            label_shift: self.outcome.names.labels.shift(epoch, timeline.first_time())?,
            progress: (
                done.iter().map(|(.., tally)| tally.rows as f64).sum::<f64>() * self.bytes_per_row,
                self.bytes_per_row,
            ),
        };
        let (_, shortest) = settings.features.most_demanding(rate, settings.band);
        Ok(Current { timeline, windower: Windower::new(shape, shortest), shape, channels, origin: Arc::new(origin) })
    }

    /// Reads about one block. Returns the outcome once the file is done.
    fn advance(&mut self, events: &mut Vec<Event>) -> Reading<Option<Outcome>> {
        let mut bytes = 0;
        while bytes < self.block_bytes / 2 {
            let current = match (&mut self.current, self.waiting.is_empty()) {
                (Some(current), _) => current,
                (None, true) => return Ok(Some(std::mem::take(&mut self.outcome))),
                (None, false) => {
                    let (recording, wanted) = self.waiting.pop_front().expect("it is not empty");
                    let current = self.begin(recording, wanted)?;
                    self.current.insert(current)
                }
            };
            let piece = current.timeline.next()?;
            let ended = piece.is_none();
            bytes += piece.as_ref().map_or(0, |piece| piece.block.rows() * current.channels * size_of::<f64>());
            events.extend(
                current.windower.push(piece)?.into_iter().map(|run| Event::Windows(run, current.origin.clone())),
            );
            if let Some(Current { windower: Windower { tally, .. }, shape, channels, origin, .. }) =
                self.current.take_if(|_| ended)
            {
                if let Some([first, last]) =
                    tally.span.map(|span| span.map(|time| time.saturating_add(origin.label_shift)))
                {
                    self.outcome.span = [self.outcome.span[0].min(first), self.outcome.span[1].max(last)];
                }
                self.outcome.recordings.push((shape, channels, tally));
            }
        }
        Ok(None)
    }
}
