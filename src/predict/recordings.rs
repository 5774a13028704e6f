//! Tells recordings from a table of features, and extracts them as the model's own table was.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{PredictOptions, Predictor};
use crate::dataset::{Data, Dataset, Extraction, feature_called};
use crate::io::destination::is_table_of_results;
use crate::io::read::frame::is_called;
use crate::io::read::{Format, Input, Request, contain_panics};
use crate::io::table::{ColumnName, part_paths};
use crate::prose::listed;
use crate::{
    Error, Extractor, Job, Labels, Length, Report, Result, Run, Selection, Settings, Watch, limits, sweep_to_memory,
};

/// The table of the features, and the report on its making. `None` if `data` is a table already.
pub fn extract(model: &Predictor, data: &Data, options: &PredictOptions, run: &Run) -> Result<Option<(Data, Report)>> {
    let extraction = match model.extraction() {
        Some(extraction) if data.recordings.is_some() || !is_table(data, model.columns()) => extraction,
        None if data.recordings.is_some() => {
            let cause = "the model has not learned from a table of `extract`, so it takes one table, and no recordings";
            return Err(Error::Settings(cause.into()));
        }
        _ => return check_for_table(data, options).map(|()| None),
    };
    if let Some(table) = data.recordings.iter().flatten().find(|path| holds_features(path)) {
        return Err(Error::input(table, "it is a table of features; give one table, or only recordings"));
    }
    if options.label.is_some() {
        return Err(Error::Settings(
            "‹label› names a column of a table; for recordings, give ‹labels› or ‹label_from›".into(),
        ));
    }
    let features = features(model, data)?;
    let mut stored =
        extraction.settings.clone().map_or_else(|| settings_of_old_model(extraction, &features, data), Ok)?;
    // The labels of the model's own recordings say nothing of these.
    stored.remove("labels");
    stored.extend(
        json!(data.conventions)
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    let band = stored.get("band").and_then(Value::as_str).map(str::parse).transpose()?;
    let references = stored.get("reference").and_then(Value::as_array).into_iter().flatten();
    let features = features.with_references(references.filter_map(Value::as_str).map(Into::into).collect());
    let settings = Settings { features, band, device: run.device, threads: run.threads, ..Settings::default() };

    let mut job: Job = serde_json::from_value(stored.into())
        .map_err(|cause| Error::Settings(format!("the model's settings cannot be used: {cause}")))?;
    job.inputs = data
        .recordings
        .clone()
        .unwrap_or_else(|| vec![data.memory.as_ref().map_or(data.path.clone(), |_| "memory".into())]);
    (job.rate, job.hop) = (options.rate.or(job.rate), options.hop.or(job.hop));
    (job.labels, job.spelling) = (options.labels.clone(), run.spelling);
    if !options.channels.is_empty() {
        job.channels.clone_from(&options.channels);
    }
    let mut extractor = Extractor::new(settings)?;
    let (batches, report) =
        stoppable(&run.watch, extractor.watch(), || sweep_to_memory(&mut extractor, &job, data.memory.clone()))?;
    let table = arrow_select::concat::concat_batches(batches[0].schema_ref(), &batches)
        .map_err(|cause| Error::Failed(cause.to_string()))?;
    let mut table = Data::arrow(table);
    table.path = if let [only] = &job.inputs[..] { only } else { &data.path }.clone();
    Ok(Some((table, report)))
}

/// An extractor has a watch of its own, which is stopped when the caller's is.
fn stoppable<T>(outer: &Watch, inner: Watch, work: impl FnOnce() -> T) -> T {
    let (finished, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                outer.check().unwrap_or_else(|_| inner.stop());
            }
        });
        let _finished = finished;
        work()
    })
}

fn check_for_table(data: &Data, options: &PredictOptions) -> Result<()> {
    let given = [
        ("‹labels› and ‹label_from› are", options.labels != Labels::None),
        ("‹rate› is", options.rate.is_some()),
        ("‹hop› is", options.hop.is_some()),
        ("‹channels› is", !options.channels.is_empty()),
    ];
    given.into_iter().find(|option| option.1).map_or(Ok(()), |(subject, _)| {
        Err(Error::Settings(format!("{subject} for recordings, and {} is read as a table", data.path.display())))
    })
}

/// The parts of a folder, if it holds nothing else or has been written by `extract`.
fn first_part(folder: &Path) -> Option<PathBuf> {
    let parts = part_paths(folder).ok()?;
    let is_hidden = |name: &[u8]| matches!(name, [b'.' | b'_', ..]);
    let entries = folder.read_dir().ok()?.flatten().filter(|entry| !is_hidden(entry.file_name().as_encoded_bytes()));
    let is_whole = entries.count() == parts.len();
    parts
        .into_iter()
        .find(|part| is_whole || part.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-")))
}

fn holds_features(path: &Path) -> bool {
    if path.is_dir() {
        first_part(path).is_some_and(|part| holds_features(&part))
    } else {
        path.is_file() && is_table_of_results(path)
    }
}

/// A table has the keys of `extract`, or one of the model's `columns`. Of a recording only the header is read.
fn is_table(data: &Data, columns: &[String]) -> bool {
    let is_known = |header: &str| header == "start_sample" || columns.iter().any(|column| is_called(header, column));
    if let Some(table) = &data.memory {
        return table.schema_ref().fields().iter().any(|field| is_known(field.name()));
    }
    let file = if data.path.is_dir() { first_part(&data.path) } else { data.path.is_file().then(|| data.path.clone()) };
    let Some(file) = file else { return false };
    if is_table_of_results(&file) {
        return true;
    }
    let (input, request) = (Input::file(&file), Request::of_samples(&data.conventions, limits::memory()));
    match contain_panics(|| Format::of(&input, &data.conventions).open(&input, &request)) {
        Ok(opened) => opened.recordings.iter().flat_map(|own| &own.channels).any(|channel| is_known(&channel.name)),
        Err(_) => Dataset::open(data, &[], columns)
            .is_ok_and(|table| table.windows.is_some() || columns.iter().any(|column| table.has(column))),
    }
}

/// Those of the model's columns, and a regression's targets that are features.
fn features(model: &Predictor, data: &Data) -> Result<Selection> {
    let targets = if let Predictor::Regressor(regressor) = model { regressor.targets().collect() } else { Vec::new() };
    let mut seen = std::collections::HashSet::new();
    let distinct = model.columns().iter().filter(|column| seen.insert(ColumnName::parse(column).feature));
    let is_feature = |column: &&String| feature_called(ColumnName::parse(column).feature).is_some();
    let (known, others): (Vec<_>, Vec<_>) = distinct.partition(is_feature);
    if !others.is_empty() {
        let others = listed(&Vec::from_iter(others.into_iter().cloned()));
        let cause = format!(
            "the model also needs {others}, which cannot be computed from recordings; give a table that has all its columns"
        );
        return Err(Error::input(&data.path, cause));
    }
    Selection::named(known.into_iter().chain(targets.into_iter().filter(is_feature)))
}

/// Of a model of version 0.1.0, or of one whose table had lost its metadata.
fn settings_of_old_model(extraction: &Extraction, features: &Selection, data: &Data) -> Result<Map<String, Value>> {
    let unknown = |setting: &str| {
        let cause =
            format!("the model does not record {setting}; run `extract` as for its own table, and give the features");
        Err(Error::input(&data.path, cause))
    };
    let shapes = Vec::from_iter(extraction.channels.values().filter_map(|&(rate, samples)| Some((rate, samples?))));
    let window = match shapes[..] {
        _ if shapes.len() < extraction.channels.len() => Length::All,
        [(rate, samples), ..] if shapes.iter().any(|shape| !Extraction::same_rate(shape.1 as f64, samples as f64)) => {
            Length::Seconds(samples as f64 / rate)
        }
        [(_, samples), ..] => Length::Samples(samples as usize),
        [] => return unknown("its ‹window›"),
    };
    if extraction.flags.is_none() && features.uses_band() {
        return unknown("its ‹band›, since its table had lost its metadata, as a CSV does");
    }
    let [band, fill_gaps] = extraction.flags.clone().unwrap_or_default();
    let settings = [
        ("window", json!(window)),
        ("band", json!(band)),
        ("fill_gaps", json!(fill_gaps)),
        ("time_zone", json!(extraction.time_zone)),
    ];
    Ok(settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
