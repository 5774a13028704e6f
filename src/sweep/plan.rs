//! Before any sample is read: checks the output, finds the files, and sees which of them need work.

use std::path::PathBuf;

use arrow_array::RecordBatch;

use super::analysis::Analysis;
use super::discover::{Found, Known, Listing, Source};
use super::file::Context;
use super::fingerprint::KnownLengths;
use super::folder::{Contents, Folder};
use super::job::Job;
use super::manifest::Manifest;
use super::output::Output;
use super::overwrite::Overwritten;
use super::placement::Placer;
use super::report::StationReport;
use super::stations::{self, StationPlan};
use super::wide;
use crate::io::destination::{self, Kind};
use crate::io::rows::Rows;
use crate::io::table::Metadata;
use crate::signal::Labeller;
use crate::{Error, Result, Watch};

/// Where samples come from and rows go.
pub enum Ends {
    Files,
    FilesToMemory,
    Memory(RecordBatch),
}

pub struct Work<'a> {
    /// Its sources are only those to be read.
    pub found: Found,
    pub unchanged_files: usize,
    pub output: Output<'a>,
    pub placer: Placer,
    pub overwritten: Option<Overwritten>,
    /// That of the folder's latest part, if it has any.
    pub device: Option<String>,
    /// `None` where there is nothing to compare a file with.
    pub known: Option<KnownLengths>,
    pub stations: Vec<StationReport>,
    pub notices: Vec<String>,
}

/// The files under the job's inputs, without its output and its labels.
pub fn list(job: &Job) -> Result<Listing> {
    if let Some(labels) =
        job.label_file().filter(|labels| job.inputs.iter().any(|input| destination::is_same_file(input, labels)))
    {
        return Err(Error::Settings(format!("{} is an input, and cannot also be the labels", labels.display())));
    }
    Listing::new(
        &job.inputs,
        &Vec::from_iter([job.output.as_path()].into_iter().chain(job.label_file())),
        &job.conventions,
    )
}

fn check_output(job: &Job) -> Result<()> {
    if job.writes_folder() {
        return destination::check_sweep_folder(&job.output, &job.inputs);
    }
    let inputs: Vec<PathBuf> = job.inputs.iter().cloned().chain(job.label_file().map(Into::into)).collect();
    destination::check_file(&job.output, Kind::Features, job.overwrite, &inputs)
}

pub fn prepare<'a>(
    job: &'a Job,
    analysis: &'a dyn Analysis,
    labeller: &Labeller,
    ends: Ends,
    watch: &Watch,
) -> Result<Work<'a>> {
    let (in_memory, mut metadata) = (!matches!(ends, Ends::Files), Metadata::new(job.table_settings(analysis)));
    let (mut found, folder, contents) = match ends {
        Ends::Memory(signals) => {
            let sources = vec![Source::in_memory(signals, job.inputs.first())];
            (Found { sources, ..Found::default() }, None, Contents::default())
        }
        Ends::FilesToMemory => (list(job)?.recordings(&Known::default())?, None, Contents::default()),
        Ends::Files => {
            let listing = check_output(job).and_then(|()| list(job))?;
            let (folder, contents) =
                job.writes_folder().then(|| Folder::open(job, &metadata.settings)).transpose()?.unzip();
            let contents = contents.unwrap_or_default();
            let found =
                listing.recordings(&Known::new(contents.parts.iter().flat_map(|part| &part.metadata.sources)))?;
            (found, folder, contents)
        }
    };
    let overwritten = match &folder {
        Some(folder) if job.overwrite => {
            Some(Overwritten::of_folder(&folder.path, contents.overwritten, &found.sources)?)
        }
        None if job.overwrite && !in_memory => Some(Overwritten::of_file(&job.output, &found.sources)),
        _ => None,
    };

    let mut extended = metadata.clone();
    contents.parts.iter().for_each(|part| extended.follow(&part.metadata));
    let mut manifest =
        folder.as_ref().map_or(Ok(Manifest::default()), |folder| folder.manifest(contents.parts, &found.sources))?;
    let device = (!manifest.entries.is_empty()).then(|| extended.device.clone());
    if device.is_some() {
        metadata = extended;
        wide::check_width(job, &metadata.settings, metadata.settings.wide.as_ref().map_or(0, Vec::len))?;
    }

    // A wide folder that was begun with a row for each file goes on so.
    let joins_wide = job.wide && manifest.entries.iter().all(|entry| entry.stamp.station.is_some());
    let joins = joins_wide || analysis.rows() != Rows::OfChannels;
    let StationPlan { sources, channels, stations, notices } = if joins {
        let columns = metadata
            .settings
            .wide
            .clone()
            .filter(|_| device.is_some())
            .map(|channels| channels.into_iter().zip(0..).collect());
        let context = Context {
            job,
            analysis,
            labeller,
            sources: &found.sources,
            wide: columns.as_ref(),
            known: None,
            keeps_stamps: true,
        };
        let fits =
            |channels: usize| if job.wide { wide::check_width(job, &metadata.settings, channels) } else { Ok(()) };
        let files = stations::glance_at_all(context, &manifest, |channels| watch.check().and(fits(channels)))?;
        stations::plan(context, files, &manifest, metadata.units.clone(), watch)
            .and_then(|plan| fits(plan.channels.len()).map(|()| plan))?
    } else {
        let own = found.sources.iter().filter(|source| job.shard.is_none_or(|shard| shard.holds(&source.name)));
        StationPlan { sources: own.map(|source| (source.clone(), true)).collect(), ..StationPlan::default() }
    };
    if job.wide && device.is_none() {
        metadata.settings.wide = Some(channels);
    }

    let doubts_version_1 = job.conventions.decimal_mark.is_some() || job.conventions.date_order.is_some();
    let needs_work = |(source, has_its_station): &(Source, bool)| {
        !(*has_its_station && manifest.is_current(source, labeller, doubts_version_1))
    };
    let (own_files, sources) = (sources.len(), Vec::from_iter(sources.into_iter().filter(needs_work).map(|own| own.0)));
    let is_complete = manifest.entries.iter().all(|entry| entry.stamp.content.is_some());
    if let Some(folder) = folder.as_ref().filter(|_| !sources.is_empty() && !is_complete) {
        manifest = folder.migrate(&found.sources)?;
    }
    let is_joined = |source: &Source| source.station.as_ref().is_some_and(|station| station.stamp.plan.is_some());
    let is_compared = folder.is_some() || sources.len() > 1 || sources.iter().any(is_joined);
    let known = (is_compared && !sources.is_empty()).then(|| manifest.known_lengths());
    let placer = if sources.is_empty() { Placer::default() } else { Placer::new(manifest) };
    let (unchanged_files, output) =
        (own_files - sources.len(), Output::new(job, analysis, metadata, folder, in_memory)?);
    found.sources = sources;
    Ok(Work { found, unchanged_files, output, placer, overwritten, device, known, stations, notices })
}
