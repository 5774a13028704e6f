//! What a sweep knows of one file, and of the windows that come from it.

use std::collections::HashMap;
use std::sync::Arc;

use super::analysis::{Analysis, Subject};
use super::discover::Source;
use super::fingerprint::{Fingerprint, KnownLengths};
use super::job::Job;
use crate::io::read::{Channel, Fault, Format, LeftOut, Opened, Reading, Recording, Request, fault, memory};
use crate::limits;
use crate::prose::listed;
use crate::signal::{Labeller, Lengths, RowCounts, SourceLabels, Timeline, WindowRun};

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
    /// For each recording that was cut into windows.
    pub recordings: Vec<(Lengths, RowCounts)>,
    /// Those of its own channels, and those of any file of its station that lie in its windows.
    pub samples: u64,
    pub samples_in_windows: u64,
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
pub type Wanted = (Recording, Vec<usize>);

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

pub fn rate_of(timeline: &Timeline, channels: &[String]) -> Reading<f64> {
    let Some(rate) = timeline.rate else {
        fault!("it gives no rate for the channel `{}`: give ‹rate›", channels[0])
    };
    Ok(rate)
}

impl FileSummary {
    /// With nothing read yet. The recordings come with it, and the memory that their readers need beside the blocks.
    pub fn open(context: Context, source: &Source) -> Reading<(Self, Vec<Wanted>, u64)> {
        let (recordings, mut notes) = open_wanted(context.job, source)?;
        let needs = recordings.iter().map(|(recording, wanted)| recording.blocks.working_bytes(wanted));
        let working_bytes = needs.max().unwrap_or(0);
        limits::check_chunks(working_bytes, context.job.memory as u64).map_err(Fault::new)?;
        let labels = context.labeller.of(&source.name, source.folder.as_deref())?;
        let names = Arc::new(Names { channels: channel_names(&recordings), labels, recordings: recordings.len() });
        notes.extend(recordings.iter().filter_map(|(recording, _)| recording.note.clone()));
        let units = channels_of(&recordings).filter(|channel| channel.unit.is_some()).cloned().collect();
        let [utc_times, local_times] = [true, false]
            .map(|utc| recordings.iter().any(|(recording, _)| recording.epoch.is_some() && recording.utc == utc));
        let span = [i64::MAX, i64::MIN];
        Ok((Self { names, notes, span, units, utc_times, local_times, ..Self::default() }, recordings, working_bytes))
    }

    /// Its units, with its channels under the `names` that their stations give them.
    pub fn units_under(&self, names: &[String]) -> Vec<Channel> {
        let renamed: HashMap<_, _> = self.names.channels.iter().zip(names).collect();
        let rename = |own: &Channel| Channel {
            name: renamed.get(&own.name).map_or(&own.name, |name| name).clone(),
            ..own.clone()
        };
        self.units.iter().map(rename).collect()
    }

    /// Widens its span by a recording's.
    pub fn cover(&mut self, counts: &RowCounts, label_shift: i64) {
        if let Some([first, last]) = counts.span.map(|span| span.map(|time| time.saturating_add(label_shift))) {
            self.span = [self.span[0].min(first), self.span[1].max(last)];
        }
    }
}
