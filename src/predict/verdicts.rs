//! One class for each recording, from the predictions of its windows.

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use ndarray::Axis;
use serde::Serialize;

use crate::compute::stats::{argmax, mean};
use crate::dataset::Categories;
use crate::io::table::Flags;
use crate::io::table::columns::{floats, integers, table, texts};
use crate::learn::Classified;
use crate::prose::{count, listed};

/// What a classifier makes of one recording.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The recording. A station has the name of its first file.
    pub source: String,
    /// The class with the highest mean probability over the windows that have no fault, or else over those that have
    /// one sound channel. `None` if there are neither.
    pub verdict: Option<String>,
    /// That mean.
    pub probability: Option<f64>,
    /// The share of those windows that are predicted so.
    pub agreement: Option<f64>,
    /// All of its windows.
    pub windows: usize,
    /// Those with a faulty channel.
    pub flagged_windows: usize,
    /// Their faults, separated by commas.
    pub flags: String,
    /// Its true class, if its labelled windows have one and the same.
    pub label: Option<String>,
}

/// In the order of their first rows. Also returns the verdict on each row's recording.
pub fn find(
    sources: &Categories,
    found: &Classified,
    truth: &[Option<u32>],
    names: &[String],
) -> (Vec<Verdict>, Vec<Option<u32>>) {
    let mut recordings = vec![Vec::new(); sources.names.len()];
    for (row, code) in sources.codes.iter().enumerate() {
        code.iter().for_each(|&code| recordings[code as usize].push(row));
    }
    recordings.retain(|rows| !rows.is_empty());
    recordings.sort_by_key(|rows| rows[0]);
    let (mut of_rows, name) = (vec![None; truth.len()], |class: u32| names[class as usize].clone());
    let judge = |rows: Vec<usize>| {
        let mut used = rows.clone();
        used.retain(|&row| found.classes[row].is_some() && found.has_sound_channel[row]);
        if used.iter().any(|&row| found.flags[row].is_empty()) {
            used.retain(|&row| found.flags[row].is_empty());
        }
        let means = found.probabilities.select(Axis(0), &used).mean_axis(Axis(0));
        let class = means.as_ref().map(|means| argmax(means.iter().copied()) as u32);
        rows.iter().for_each(|&row| of_rows[row] = class);
        let mut labels = rows.iter().filter_map(|&row| truth[row]);
        Verdict {
            source: sources.get(rows[0]).unwrap_or_default().into(),
            verdict: class.map(name),
            probability: means.zip(class).map(|(means, class)| means[class as usize]),
            agreement: class.map(|_| mean(used.iter().map(|&row| f64::from(found.classes[row] == class)))),
            windows: rows.len(),
            flagged_windows: rows.iter().filter(|&&row| !found.flags[row].is_empty()).count(),
            flags: rows.iter().map(|&row| found.flags[row]).collect::<Flags>().names(),
            label: labels.next().filter(|&first| labels.all(|label| label == first)).map(name),
        }
    };
    (recordings.into_iter().map(judge).collect(), of_rows)
}

pub fn finding(verdicts: &[Verdict], classes: &[String]) -> Option<String> {
    let tally = |class: Option<&String>| {
        let number = verdicts.iter().filter(|own| own.verdict.as_ref() == class).count();
        (number > 0).then(|| format!("{number} {}", class.map_or("with no usable window", |class| class)))
    };
    let tallies = Vec::from_iter([None].into_iter().chain(classes.iter().map(Some)).filter_map(tally));
    (!verdicts.is_empty())
        .then(|| format!("The verdict on {}: {}.", count(verdicts.len(), "recording"), listed(&tallies)))
}

pub fn table_of(verdicts: &[Verdict]) -> RecordBatch {
    let classes = |of: fn(&Verdict) -> &Option<String>| -> ArrayRef {
        std::sync::Arc::new(StringArray::from_iter(verdicts.iter().map(of)))
    };
    table([
        ("source", texts(verdicts.iter().map(|own| &own.source))),
        ("verdict", classes(|own| &own.verdict)),
        ("probability", floats(verdicts.iter().map(|own| own.probability.unwrap_or(f64::NAN)))),
        ("agreement", floats(verdicts.iter().map(|own| own.agreement.unwrap_or(f64::NAN)))),
        ("windows", integers(verdicts.iter().map(|own| own.windows))),
        ("flagged_windows", integers(verdicts.iter().map(|own| own.flagged_windows))),
        ("flags", texts(verdicts.iter().map(|own| &own.flags))),
        ("label", classes(|own| &own.label)),
    ])
}
