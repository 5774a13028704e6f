//! One file, from its opening to the windows of its last recording.

use std::collections::VecDeque;
use std::sync::Arc;

use super::discover::Source;
use super::job::Job;
use crate::Settings;
use crate::read::{Fault, Format, Reading, Recording, fault, memory};
use crate::window::{Labeller, Run, Shape, SourceLabels, Tally, Timeline, Windower};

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

/// What all files of a sweep are read with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a Job,
    pub settings: &'a Settings,
    pub labeller: &'a Labeller,
    pub sources: &'a [Source],
    pub wide: Option<&'a [String]>,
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

pub struct OpenFile<'a> {
    context: Context<'a>,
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
    pub fn new(context: Context<'a>, index: usize, block_bytes: usize) -> Reading<Self> {
        let source = &context.sources[index];
        let waiting = open_wanted(context.job, source)?;
        let (channels, labels) =
            (channel_names(&waiting), context.labeller.of(&source.name, source.folder.as_deref())?);
        let places = context.wide.map_or(Ok(Vec::new()), |wide| places(wide, &channels))?;
        let names = Arc::new(Names { channels, places, labels, recordings: waiting.len() });
        let notes = waiting.iter().filter_map(|(recording, _)| recording.note.clone()).collect();
        let outcome = Outcome { names, notes, recordings: Vec::new(), span: [i64::MAX, i64::MIN] };
        let bytes_per_row =
            source.bytes as f64 / waiting.iter().map(|(recording, _)| recording.length as f64).sum::<f64>().max(1.0);
        Ok(Self { context, index, block_bytes, waiting: waiting.into(), current: None, bytes_per_row, outcome })
    }

    fn begin(&self, recording: Recording, wanted: Vec<usize>) -> Reading<Current> {
        let Context { job, settings, .. } = self.context;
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
    pub fn advance(&mut self, events: &mut Vec<Event>) -> Reading<Option<Outcome>> {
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
