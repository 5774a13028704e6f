use std::path::PathBuf;

use clap::Args;

use super::Done;
use super::console::{self, count};
use super::file_options::Ambiguities;
use super::options::{Common, FLAGS};
use crate::prose::listed;
use crate::{Error, FileInfo, RecordingInfo, Result, describe_with};

/// Gaps of one recording that are named on the screen.
const MOST_NAMED: usize = 5;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders (searched recursively) or globs
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    conventions: Ambiguities,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let inventory = describe_with(&arguments.inputs, &arguments.conventions.into(), common.threads, FLAGS)?;
    if let ([], [first, others @ ..]) = (&inventory.files[..], &inventory.skipped[..]) {
        console::skipped(others);
        return Err(Error::input(&first.path, &*first.cause));
    }
    let unread =
        inventory.skipped.iter().map(|file| format!("{} cannot be read: {}\n", file.path.display(), file.cause));
    let strays = (!inventory.strays.is_empty()).then(|| {
        format!("Not taken for recordings: {}. For other extensions, give --format.\n", listed(&inventory.strays))
    });
    console::answer(common, &inventory, || inventory.files.iter().map(file).chain(unread).chain(strays).collect());
    Ok(console::skipped(&inventory.skipped))
}

fn file(file: &FileInfo) -> String {
    let lines = file
        .recordings
        .iter()
        .flat_map(recording)
        .chain(file.notes.iter().map(|note| ("note", note.clone())))
        .map(|(name, value)| [format!("  {name}"), value]);
    format!("{} ({})\n{}\n", file.path.display(), file.format, console::table(lines))
}

fn recording(recording: &RecordingInfo) -> Vec<(&'static str, String)> {
    let channels = recording.channels.iter().map(|channel| match &channel.unit {
        Some(unit) if !channel.name.contains(&format!("[{unit}]")) && !channel.name.contains(&format!("({unit})")) => {
            format!("{} [{unit}]", channel.name)
        }
        _ => channel.name.clone(),
    });
    let mut span = count(recording.samples, "sample");
    span.extend(recording.seconds.map(|seconds| format!(" over {seconds} s")));
    span.extend(recording.start.as_ref().map(|start| format!(", from {start}")));
    span.extend(recording.end.as_ref().map(|end| format!(" to {end}")));
    let mut gaps = if recording.breaks == 0 { "none".into() } else { recording.breaks.to_string() };
    gaps.extend(
        recording
            .gaps
            .iter()
            .take(MOST_NAMED)
            .map(|gap| format!("; a step of {} s before sample {}", gap.seconds, gap.sample)),
    );
    vec![
        ("channels", channels.collect::<Vec<_>>().join(", ")),
        ("rate", recording.rate.map_or("not in the file".into(), |rate| format!("{} Hz", rate as f32))),
        ("span", span),
        ("gaps", gaps),
    ]
}
