use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;

use super::Done;
use super::console::{self, count};
use super::file_options::Ambiguities;
use super::options::{Common, FLAGS};
use crate::prose::{duration, listed, percent};
use crate::{Channel, Error, FileInfo, Inventory, RecordingInfo, Result, describe_with};

/// Gaps of one recording, and notes of one group, that are named on the screen.
const MOST_NAMED: usize = 5;
/// Groups, and files that cannot be read, that are shown without `--files`.
const MOST_SHOWN: usize = 20;
/// So many files are shown one by one if each is named as an input.
const FEW_FILES: usize = 5;
const HOUR: f64 = 3600.0;

#[derive(Args)]
pub struct Arguments {
    /// The recordings: files, folders (searched recursively) or patterns such as '*.csv'
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Show each file on its own, instead of in groups of similar files
    #[arg(long, alias = "each")]
    files: bool,
    #[command(flatten)]
    conventions: Ambiguities,
}

pub fn run(Arguments { inputs, files, conventions }: Arguments, common: &Common) -> Result<Done> {
    let inventory = describe_with(&inputs, &conventions.into(), common.threads, FLAGS)?;
    if let ([], [first, others @ ..]) = (&inventory.files[..], &inventory.skipped[..]) {
        console::skipped(others);
        return Err(Error::input(&first.path, &*first.cause));
    }
    let are_named = inputs.len() <= FEW_FILES
        && inputs.len() >= inventory.files.len()
        && inputs.iter().all(|input| input.is_file());
    console::answer(common, &inventory, || describe(&inventory, files || are_named));
    Ok(console::skipped(&inventory.skipped))
}

fn describe(inventory: &Inventory, each_file: bool) -> String {
    let mut text: String = if each_file {
        inventory.files.iter().map(file).collect()
    } else {
        (0..inventory.groups.len().min(MOST_SHOWN)).map(|at| group(inventory, at)).collect()
    };
    let unread = inventory.skipped.iter().take(if each_file { usize::MAX } else { MOST_SHOWN });
    text.extend(unread.map(|file| format!("{} cannot be read: {}\n", file.path.display(), file.cause)));
    if !inventory.strays.is_empty() {
        text +=
            &format!("Not read as recordings: {}. For other extensions, give --format.\n", listed(&inventory.strays));
    }
    let (totals, groups) = (&inventory.totals, inventory.groups.len());
    if totals.files > 1 {
        text += &format!(
            "In all: {} in {}, with {}",
            count(totals.files, "file"),
            count(groups, "group"),
            count(totals.samples, "sample")
        );
        text += &(dates(&totals.start, &totals.end) + ".");
        text.extend(
            (!inventory.skipped.is_empty())
                .then(|| format!(" {} cannot be read.", count(inventory.skipped.len(), "more file"))),
        );
        text.extend((!each_file && groups > MOST_SHOWN).then(|| format!(" The first {MOST_SHOWN} groups are shown.")));
        text += if each_file { "" } else { " --files shows each file." };
    }
    text
}

fn block(heading: String, lines: impl Iterator<Item = (&'static str, String)>) -> String {
    format!("{heading}\n{}\n", console::table(lines.map(|(name, value)| [format!("  {name}"), value])))
}

fn file(file: &FileInfo) -> String {
    let lines = file.recordings.iter().flat_map(recording).chain(file.notes.iter().map(|note| ("note", note.clone())));
    block(format!("{} ({})", file.path.display(), file.format), lines)
}

fn group(inventory: &Inventory, at: usize) -> String {
    let (members, totals) = (&inventory.groups[at].members, &inventory.groups[at].totals);
    let files = Vec::from_iter(members.iter().map(|&member| &inventory.files[member]));
    let [first, .., last] = files[..] else { return file(files[0]) };
    let mut lines = Vec::new();
    for (place, recording) in first.recordings.iter().enumerate() {
        let all = || files.iter().map(|file| &file.recordings[place]);
        let length = match [all().map(|own| own.samples).min(), all().map(|own| own.samples).max()]
            .map(Option::unwrap_or_default)
        {
            [least, most] if least == most => count(most, "sample"),
            [least, most] => format!("{} to {}", HumanCount(least), count(most, "sample")),
        };
        let empty = Vec::from_iter(
            (0..recording.channels.len()).map(|channel| all().map(|own| own.empty_cells[channel]).sum()),
        );
        lines.extend([
            ("channels", channels(&recording.channels)),
            ("rate", rate(recording.rate)),
            ("length", length + " each"),
        ]);
        lines.push(("empty", empty_cells(&recording.channels, &empty, all().map(|own| own.samples).sum())));
    }
    lines.extend(
        totals
            .seconds
            .map(|seconds| ("span", format!("{} of recording{}", length(seconds), dates(&totals.start, &totals.end)))),
    );
    let broken = files.iter().filter(|file| file.recordings.iter().any(|own| own.breaks > 0));
    let gaps = match &Vec::from_iter(broken.map(|file| file.source.clone()))[..] {
        [] => "none within the files".into(),
        sources => format!("{} in {}: {}", HumanCount(totals.breaks), count(sources.len(), "file"), listed(sources)),
    };
    lines.push(("gaps", gaps));
    lines.extend(notes(&files).into_iter().map(|note| ("note", note)));
    let heading = format!(
        "{} ({}), {} to {}",
        count(files.len(), "file"),
        first.format,
        first.path.display(),
        last.path.display()
    );
    block(heading, lines.into_iter())
}

/// Each distinct note once, the commonest first.
fn notes(files: &[&FileInfo]) -> Vec<String> {
    let mut sources = BTreeMap::<_, Vec<_>>::new();
    files
        .iter()
        .for_each(|file| file.notes.iter().for_each(|note| sources.entry(note).or_default().push(&file.source)));
    let mut notes = Vec::from_iter(sources);
    notes.sort_by_key(|(_, sources)| std::cmp::Reverse(sources.len()));
    let line = |(note, sources): &(&String, Vec<&String>)| match sources[..] {
        [only] => format!("{only}: {note}"),
        _ => format!("{}: {note}", count(sources.len(), "file")),
    };
    let more = (notes.len() > MOST_NAMED).then(|| format!("and {} more", notes.len() - MOST_NAMED));
    notes.iter().take(MOST_NAMED).map(line).chain(more).collect()
}

fn recording(recording: &RecordingInfo) -> Vec<(&'static str, String)> {
    let mut span = count(recording.samples, "sample");
    span.extend(recording.seconds.map(|seconds| format!(" over {}", length(seconds))));
    let mut gaps = if recording.breaks == 0 { "none".into() } else { recording.breaks.to_string() };
    let named = recording.gaps.iter().take(MOST_NAMED);
    gaps.extend(named.map(|gap| format!("; a step of {} before sample {}", length(gap.seconds), gap.sample)));
    vec![
        ("channels", channels(&recording.channels)),
        ("rate", rate(recording.rate)),
        ("span", span + &dates(&recording.start, &recording.end)),
        ("gaps", gaps),
        ("empty", empty_cells(&recording.channels, &recording.empty_cells, recording.samples)),
    ]
}

fn channels(channels: &[Channel]) -> String {
    let names = channels.iter().map(|channel| match &channel.unit {
        Some(unit) if !channel.name.contains(&format!("[{unit}]")) && !channel.name.contains(&format!("({unit})")) => {
            format!("{} [{unit}]", channel.name)
        }
        _ => channel.name.clone(),
    });
    Vec::from_iter(names).join(", ")
}

/// Of channels with `samples` each.
fn empty_cells(channels: &[Channel], empty: &[u64], samples: u64) -> String {
    let affected = channels.iter().zip(empty).filter(|own| *own.1 > 0);
    let each = affected.map(|(channel, &cells)| {
        format!("{} in {} ({})", HumanCount(cells), channel.name, percent(cells as f64 / samples as f64))
    });
    match empty.iter().sum::<u64>() {
        0 => "no cells".into(),
        all => format!("{}: {}", count(all, "cell"), listed(&Vec::from_iter(each))),
    }
}

fn dates(start: &Option<String>, end: &Option<String>) -> String {
    start.iter().map(|start| format!(", from {start}")).chain(end.iter().map(|end| format!(" to {end}"))).collect()
}

fn length(seconds: f64) -> String {
    if seconds >= 2.0 * HOUR { duration(seconds * 1e9) } else { format!("{} s", (seconds * 1e9).round() / 1e9) }
}

/// In Hz, or for a slow table as the time from one row to the next.
fn rate(rate: Option<f64>) -> String {
    let Some(rate) = rate else { return "not in the file".into() };
    if rate > 0.5 {
        return format!("{} Hz", rate as f32);
    }
    let units = [(168.0 * HOUR, "a", "week"), (24.0 * HOUR, "a", "day"), (HOUR, "an", "hour"), (60.0, "a", "minute")];
    let whole = |(seconds, article, unit): (f64, _, _)| {
        let steps = 1.0 / (rate * seconds);
        ((steps / steps.round() - 1.0).abs() < 1e-4).then(|| match steps.round() as u64 {
            1 => format!("one row {article} {unit}"),
            steps => format!("one row every {}", count(steps, unit)),
        })
    };
    units.into_iter().find_map(whole).unwrap_or_else(|| format!("one row every {} s", (1.0 / rate) as f32))
}
