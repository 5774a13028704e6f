//! Plans a sweep across channels: whose time grid each moment of a station takes, and which files lie on it.
//!
//! The grid is that of the first sensor that has samples then, and the rows belong to that sensor's file. So a file is
//! still the unit of work, however the sensors' files interlock. It is done again when a file on its grid is new.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::discover::Source;
use super::file::{Context, FileSummary};
use super::joining::{Companion, Grid, Membership, SharedFile, StationWork};
use super::manifest::Manifest;
use super::output::admit_units;
use super::reading::MOST_READERS;
use super::report::StationReport;
use super::roster::{File, Roster, TraceId};
use super::survey::{glance, survey};
use super::wide::places;
use crate::io::read::units::Units;
use crate::io::read::{Fault, Reading, contain_panics};
use crate::io::table::stamp::{StationStamp, digest};
use crate::prose::listed;
use crate::signal::duration;
use crate::{Result, Watch};

/// Files that are glanced at between two checks.
const GLANCED_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct StationPlan {
    /// This shard's files, each with whether its station is as the folder has it.
    pub sources: Vec<(Source, bool)>,
    /// Of all files, as the stations call them, in the order in which they first occur.
    pub channels: Vec<String>,
    pub stations: Vec<StationReport>,
    pub notices: Vec<String>,
}

/// The times at which a recording gives the grid, and the other recordings that have samples then.
struct Lead {
    id: TraceId,
    intervals: Vec<[i64; 2]>,
    companions: Vec<TraceId>,
}

/// Opens the files that the folder does not know. `check` is shown the channels so far.
pub fn glance_at_all<'a>(
    context: Context<'a>,
    manifest: &'a Manifest,
    mut check: impl FnMut(usize) -> Result<()>,
) -> Result<Vec<File<'a>>> {
    let file = |source: &'a Source| {
        let mut entries = manifest.named(&source.name).iter().map(|&at| &manifest.entries[at]);
        let known = entries.rfind(|entry| entry.unchanged).and_then(|entry| File::of_entry(entry, manifest));
        let labels = context.labeller.of(&source.name, source.folder.as_deref()).map_or(0, |labels| labels.class());
        if let Some(mut known) = known {
            known.traces.iter_mut().for_each(|trace| trace.labels = labels);
            return known;
        }
        // What is wrong with it is reported when it is read.
        let (channels, traces) = contain_panics(|| glance(context, source, !context.job.wide)).unwrap_or_default();
        File { channels, traces, ..File::unopened(source) }
    };
    let (mut files, mut channels) = (Vec::new(), HashSet::new());
    for some in context.sources.chunks(GLANCED_AT_ONCE) {
        files.par_extend(some.par_iter().map(file));
        for name in files[files.len() - some.len()..].iter().flat_map(|file| &file.channels) {
            channels.extend((!channels.contains(name)).then(|| name.clone()));
        }
        check(channels.len())?;
    }
    Ok(files)
}

/// `units` are those that the table has so far.
pub fn plan<'a>(
    context: Context<'a>,
    files: Vec<File<'a>>,
    manifest: &'a Manifest,
    mut units: Units,
    watch: &Watch,
) -> Result<StationPlan> {
    let mut roster = Roster::new(files, manifest);
    let own = Vec::from_iter(
        (0..roster.present).filter(|&file| context.job.shard.is_none_or(|shard| shard.holds(roster.leader(file)))),
    );
    let joined = Vec::from_iter(own.iter().copied().filter(|&file| roster.is_joined(file)));
    let mut surveyed = survey_all(context, &mut roster, &joined, manifest, watch)?;
    if context.job.shard.is_some() {
        let near = |id: TraceId| {
            roster.station(id).sensors.iter().flat_map({
                let roster = &roster;
                move |&sensor| roster.near(id, roster.trace(id).span(), sensor)
            })
        };
        let near = joined.iter().flat_map(|&file| roster.ids(file)).flat_map(near).map(|id| id.0);
        let others = BTreeSet::from_iter(near.filter(|file| *file < roster.present && !surveyed.contains_key(file)));
        surveyed.extend(survey_all(context, &mut roster, &Vec::from_iter(others), manifest, watch)?);
    }
    // A file that the table will refuse must not be in another's rows, or stand for another's time.
    for file in (0..roster.present).filter(|&file| roster.is_joined(file)) {
        let names = renamed(&roster, file);
        let has_columns = context.wide.map_or(Ok(()), |wide| places(wide, &names).map(drop));
        let admitted = has_columns.and_then(|()| match surveyed.get(&file) {
            Some(Ok(summary)) => admit_units(&mut units, &summary.units_under(&names)),
            _ => Ok(()),
        });
        surveyed.extend(admitted.err().map(|fault| (file, Err(fault))));
    }
    if surveyed.values().any(Reading::is_err) {
        // What the folder has of such a file now counts as that of one that is gone.
        let mut files = std::mem::take(&mut roster.files);
        files.truncate(roster.present);
        surveyed.iter().filter(|(_, found)| found.is_err()).for_each(|(&at, _)| files[at].traces.clear());
        roster = Roster::new(files, manifest);
    }

    let leads: Vec<Vec<Lead>> = own.par_iter().map(|&file| leads(context, &roster, file)).collect();
    let mut shared = HashMap::new();
    let mut plan = StationPlan { channels: channels(&roster), ..StationPlan::default() };
    for (&file, leads) in own.iter().zip(leads) {
        let (stamp, earlier) = (stamp(&roster, file, &leads), roster.earlier.get(&file));
        let is_gone = |id: &&TraceId| id.0 >= roster.present;
        let gone = leads.iter().flat_map(|lead| &lead.companions).find(is_gone).map(|id| roster.files[id.0].name);
        let has_no_new_file =
            |earlier: &StationStamp| stamp.companions.iter().all(|own| earlier.companions.contains(own));
        let is_current =
            earlier.is_none_or(|earlier| earlier.plan == stamp.plan || (gone.is_some() && has_no_new_file(earlier)));
        let work = match (surveyed.remove(&file).transpose(), gone) {
            (Err(fault), _) => Some(Err(fault)),
            _ if !roster.is_joined(file) => None,
            (_, Some(gone)) => Some(Err(Fault::new(format!(
                "it or its station has changed, but its rows also hold `{gone}`, which is gone or cannot be read"
            )))),
            (Ok(summary), None) => {
                let mut share = |at: usize| {
                    Arc::clone(
                        shared.entry(at).or_insert_with(|| Arc::new(SharedFile::new(context.sources[at].clone()))),
                    )
                };
                let grids = leads.into_iter().map(|lead| grid(&roster, lead, &mut share)).collect();
                Some(Ok(StationWork { summary, channels: renamed(&roster, file), grids }))
            }
        };
        let station = Some(Arc::new(Membership { stamp, work: Mutex::new(work) }));
        plan.sources.push((Source { station, ..context.sources[file].clone() }, is_current));
    }
    let report = |(station, files): (usize, usize)| StationReport {
        channels: roster.stations.stations[station].channels.clone(),
        files,
    };
    plan.stations = roster.joined_files().into_iter().map(report).collect();
    plan.notices.extend((!roster.unjoined.is_empty() && !context.job.wide).then(|| {
        format!("channels are joined only with those of their own rate, and these differ: {}", listed(&roster.unjoined))
    }));
    Ok(plan)
}

/// Those of `files` whose extents are not known yet.
fn survey_all(
    context: Context,
    roster: &mut Roster,
    files: &[usize],
    manifest: &Manifest,
    watch: &Watch,
) -> Result<HashMap<usize, Reading<FileSummary>>> {
    let unknown = Vec::from_iter(
        files.iter().copied().filter(|&at| roster.files[at].traces.iter().any(|trace| trace.extent.is_none())),
    );
    let known = if unknown.is_empty() { Default::default() } else { manifest.known_lengths() };
    let read =
        |&at: &usize| watch.check().map(|()| (at, contain_panics(|| survey(context, &context.sources[at], &known))));
    // Each open file has buffers, so their number must not grow with the threads.
    let shares = unknown.par_chunks(unknown.len().div_ceil(MOST_READERS).max(1));
    let found: Vec<_> = shares.flat_map_iter(|files| files.iter().map(read)).collect::<Result<_>>()?;
    let note = |(at, found): (usize, Reading<(FileSummary, Vec<_>)>)| {
        let note = |(summary, extents): (FileSummary, Vec<_>)| {
            roster.files[at].digest = summary.fingerprint.content.digest;
            roster.files[at].traces.iter_mut().zip(extents).for_each(|(trace, extent)| trace.extent = Some(extent));
            summary
        };
        (at, found.map(note))
    };
    Ok(found.into_iter().map(note).collect())
}

fn leads(context: Context, roster: &Roster, file: usize) -> Vec<Lead> {
    let is_led = |_: &_| roster.is_joined(file) && !roster.copies.contains(&file);
    roster.ids(file).filter(is_led).filter_map(|id| lead(context, roster, id)).collect()
}

fn lead(context: Context, roster: &Roster, id: TraceId) -> Option<Lead> {
    let (own, sensors) = (roster.trace(id), &roster.station(id).sensors);
    let lists = |holder: usize, listed: usize| {
        let stamp = roster.files[holder]
            .entry
            .and_then(|entry| entry.stamp.station.as_ref())
            .or(roster.earlier.get(&holder).copied());
        stamp.zip(roster.files[listed].digest).is_some_and(|(stamp, digest)| stamp.companions.contains(&digest))
    };
    let shortest = context
        .job
        .shape(context.analysis, own.rate)
        .map_or(0, |lengths| duration(lengths.in_file().shortest() as f64 - 2.0, own.rate));
    let whole = context.job.file_samples(own.rate).map_or(i64::MAX, |window| duration(window as f64 - 2.0, own.rate));
    // The seconds by which a logger outlasts an earlier one are no recording of their own.
    let is_worth = |[from, to]: &[i64; 2]| {
        let is_long = |&[first, last]: &[i64; 2]| {
            last.min(*to).saturating_sub(first.max(*from)) >= shortest.max(whole.min((last - first) / 2))
        };
        own.stretches().iter().any(is_long)
    };
    let mut intervals = vec![[i64::MIN, i64::MAX]];
    for &sensor in sensors.iter().take_while(|&&sensor| sensor != roster.sensor(id)) {
        // A file that is gone still stands for this one if its rows hold it.
        let holding =
            roster.near(id, own.span(), sensor).iter().filter(|other| other.0 < roster.present || lists(other.0, id.0));
        for &[first, last] in holding.flat_map(|&other| roster.trace(other).stretches()) {
            if intervals.iter().any(|&[from, to]| first < to && last > from)
                && first < own.span()[1]
                && last > own.span()[0]
            {
                let around = |[from, to]: [i64; 2]| [[from, to.min(first)], [from.max(last), to]];
                intervals = intervals.into_iter().flat_map(around).filter(is_worth).collect();
            }
        }
        if intervals.is_empty() {
            return None;
        }
    }
    let has_samples = |other: &TraceId| {
        let [first, last] = roster.trace(*other).span();
        let overlaps = |&[from, to]: &[i64; 2]| first < to && last > from;
        (other.0 < roster.present || lists(id.0, other.0)) && overlaps(&own.span()) && intervals.iter().any(overlaps)
    };
    let others = sensors.iter().filter(|&&sensor| sensor != roster.sensor(id));
    let companions =
        others.flat_map(|&sensor| roster.near(id, own.span(), sensor)).copied().filter(has_samples).collect();
    Some(Lead { id, intervals, companions })
}

fn stamp(roster: &Roster, file: usize, leads: &[Lead]) -> StationStamp {
    let others = leads.iter().flat_map(|lead| &lead.companions).filter(|id| id.0 != file);
    let companions = Vec::from_iter(BTreeSet::from_iter(others.filter_map(|id| roster.files[id.0].digest)));
    let described = leads.iter().map(|lead| {
        let names = |&id: &TraceId| &roster.stations.sensors[roster.sensor(id)].channels;
        (
            &lead.intervals,
            &roster.station(lead.id).channels,
            Vec::from_iter(lead.companions.iter().map(names)),
            &companions,
        )
    });
    let plan =
        roster.is_joined(file).then(|| digest(0, serde_json::json!(Vec::from_iter(described)).to_string().as_bytes()));
    StationStamp { traces: roster.files[file].traces.clone(), plan, companions }
}

fn grid(
    roster: &Roster,
    Lead { id, intervals, companions }: Lead,
    share: &mut impl FnMut(usize) -> Arc<SharedFile>,
) -> Grid {
    let channels = roster.station(id).channels.clone();
    let places: HashMap<_, _> = channels.iter().zip(0..).collect();
    let companion = |(file, recording): TraceId| {
        let sensor = roster.sensor((file, recording));
        let places = roster.stations.sensors[sensor].channels.iter().map(|name| places[name]).collect();
        Companion { file: share(file), recording, sensor, places }
    };
    let recordings = [id].into_iter().chain(companions).map(companion).collect();
    Grid { channels, intervals, recordings, rate: roster.trace(id).rate }
}

/// A file's channels, as their stations call them.
fn renamed(roster: &Roster, file: usize) -> Vec<String> {
    let mut channels = roster.files[file].channels.clone();
    for id in roster.ids(file) {
        channels[roster.trace(id).channels.clone()]
            .clone_from_slice(&roster.stations.sensors[roster.sensor(id)].channels);
    }
    channels
}

fn channels(roster: &Roster) -> Vec<String> {
    let (mut stations, mut seen) = (HashSet::new(), HashSet::new());
    let of_file = |file: usize| match roster.is_joined(file) {
        true => roster
            .ids(file)
            .filter(|&id| stations.insert(roster.station(id).sensors[0]))
            .flat_map(|id| roster.station(id).channels.clone())
            .collect(),
        false => roster.files[file].channels.clone(),
    };
    (0..roster.present).flat_map(of_file).filter(|name| seen.insert(name.clone())).collect()
}
