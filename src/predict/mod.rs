//! Applies a saved classifier or regression to a table, or to recordings.

mod recordings;
mod verdicts;

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::dataset::{Data, Dataset, Extraction, FlaggedWindows, time_array};
use crate::io::table::columns::{floats, integers, table, texts};
use crate::learn::{Classified, Classifier, Compute, Prediction};
use crate::monitor::{Errors, Regressor};
use crate::prose::{count, listed, percent};
use crate::{Labels, Length, Model, Result, Run, Scores, Skipped};
pub use verdicts::Verdict;

/// Where the true labels are, and how recordings are read. All else is as it was for the model's own table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PredictOptions {
    /// A table's column of true classes; by default the one that the model learned from.
    pub label: Option<String>,
    /// The true classes of recordings.
    #[serde(flatten)]
    pub labels: Labels,
    /// In Hz, for recordings that state none.
    pub rate: Option<f64>,
    /// From the start of one window to that of the next.
    pub hop: Option<Length>,
    /// Names or globs of the channels to read.
    pub channels: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _more: crate::options::MoreToCome,
}

/// What [`predict_with`] found. All but the table is the summary that the command prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The result in words.
    pub finding: String,
    /// What [`predict`] gives.
    #[serde(skip)]
    pub predictions: RecordBatch,
    /// Of that table.
    pub rows: usize,
    /// Those with no prediction.
    pub rows_without_values: usize,
    /// A classifier's, in the order of their probabilities.
    pub classes: Vec<String>,
    /// A classifier's, for each recording.
    pub verdicts: Vec<Verdict>,
    /// Over the rows whose labels are known.
    pub scores: Option<Scores>,
    /// The number of those.
    pub scored_rows: usize,
    /// The share of right verdicts, among the recordings whose label is known.
    pub verdict_accuracy: Option<f64>,
    /// A regression's measurements after training that lie outside the warning band.
    pub warnings: Option<usize>,
    /// A regression's errors and warnings after training, for each target.
    pub targets: BTreeMap<String, Errors>,
    /// Those in which a channel of the classifier has a fault.
    pub flagged_windows: FlaggedWindows,
    /// Recordings that could not be used.
    pub skipped: Vec<Skipped>,
    /// What limits the result.
    pub notes: Vec<String>,
}

impl Assessment {
    fn of(predictions: RecordBatch) -> Self {
        let (rows, rows_without_values) = (predictions.num_rows(), predictions["predicted"].null_count());
        let finding = match rows_without_values {
            0 => format!("Predicted {}.", count(rows, "row")),
            empty => format!("Predicted {}; {empty} had no values to predict from.", count(rows - empty, "row")),
        };
        let (
            classes,
            verdicts,
            scores,
            scored_rows,
            verdict_accuracy,
            warnings,
            targets,
            flagged_windows,
            skipped,
            notes,
        ) = Default::default();
        Self {
            finding,
            predictions,
            rows,
            rows_without_values,
            classes,
            verdicts,
            scores,
            scored_rows,
            verdict_accuracy,
            warnings,
            targets,
            flagged_windows,
            skipped,
            notes,
        }
    }

    /// The class of each row. Empty for a regression.
    pub fn predicted(&self) -> Vec<Option<&str>> {
        self.predictions["predicted"].as_string_opt::<i32>().into_iter().flatten().collect()
    }

    /// A row for each row, and a column for each of the `classes`. NaN where there is no prediction.
    pub fn probabilities(&self) -> Array2<f64> {
        let column = |class: &String| {
            self.predictions[&*probability_of(class)].as_primitive::<arrow_array::types::Float64Type>()
        };
        let columns = Vec::from_iter(self.classes.iter().map(column));
        Array2::from_shape_fn((self.rows, columns.len()), |(row, class)| {
            if columns[class].is_null(row) { f64::NAN } else { columns[class].value(row) }
        })
    }

    /// The `verdicts`, as a table.
    pub fn verdict_table(&self) -> RecordBatch {
        verdicts::table_of(&self.verdicts)
    }
}

impl Model {
    /// Whether it has learned from features of `extract`, so that [`predict`] can compute those from recordings.
    pub fn takes_recordings(&self) -> bool {
        Predictor::of(self).is_ok_and(|predictor| predictor.extraction().is_some())
    }
}

enum Predictor {
    Classifier(Box<Classifier>),
    Regressor(Box<Regressor>),
}

impl Predictor {
    fn of(model: &Model) -> Result<Self> {
        Ok(match model.is::<Regressor>() {
            true => Self::Regressor(Box::new(model.decode()?)),
            false => Self::Classifier(Box::new(model.decode()?)),
        })
    }

    /// Those that it cannot do without.
    fn columns(&self) -> &[String] {
        match self {
            Self::Classifier(classifier) => &classifier.columns,
            Self::Regressor(regressor) => regressor.columns(),
        }
    }

    /// `None` if it has learned from a plain table.
    fn extraction(&self) -> Option<&Extraction> {
        let extraction = match self {
            Self::Classifier(classifier) => classifier.extraction.as_ref(),
            Self::Regressor(regressor) => regressor.extraction(),
        };
        extraction.filter(|extraction| !extraction.channels.is_empty())
    }
}

/// A row for each row of a table, or for each window of recordings, with `row`, `time` and, for windows, `source` and
/// `start_sample`. Recordings are extracted with the model's own settings.
///
/// A classifier adds `predicted`, its `probability`, and `probability_CLASS` for each class; then, where they are
/// known, the window's `flags`, its recording's `verdict` and its true `label`. A regression adds the columns of its own
/// `predictions`, and has all rows for each of its targets in turn. The schema's metadata may have `notes` on the table, one a line.
pub fn predict(model: &Model, data: &Data, run: &Run) -> Result<RecordBatch> {
    let Assessment { mut predictions, mut notes, skipped, .. } =
        predict_with(model, data, &PredictOptions::default(), run)?;
    notes.extend(skipped.iter().map(|file| format!("Skipped {}: {}", file.path.display(), file.cause)));
    if !notes.is_empty() {
        predictions.schema_metadata_mut().insert("notes".to_owned(), notes.join("\n"));
    }
    Ok(predictions)
}

/// As [`predict`], with a verdict for each recording, and a score where labels are known.
///
/// ```
/// use spanwise::{ClassifyOptions, Data, Extractor, Family, Job, Labels, Length, PredictOptions, Run, Settings};
///
/// # let folder = tempfile::tempdir()?;
/// # let (archive, table) = (folder.path().join("archive"), folder.path().join("features.parquet"));
/// # let mut simulation = spanwise::Simulation::default();
/// # simulation.files = 1;
/// # simulation.write(&archive, false, None, || {})?;
/// let mut job = Job::new([&archive], Length::Seconds(60.0), &table);
/// job.labels = Labels::Folder;
/// spanwise::sweep(&mut Extractor::new(Settings::default())?, &job, |_| {})?;
/// let options = ClassifyOptions { models: vec![Family::Lda], ..Default::default() };
/// let model = spanwise::classify(&Data::file(&table), &options, &Run::default())?.model.expect("classify fits one");
///
/// let options = PredictOptions { labels: Labels::Folder, ..Default::default() };
/// let found = spanwise::predict_with(&model, &Data::recordings([archive.join("healthy")]), &options, &Run::default())?;
/// assert_eq!((found.verdicts[0].verdict.as_deref(), found.verdict_accuracy), (Some("healthy"), Some(1.0)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn predict_with(model: &Model, data: &Data, options: &PredictOptions, run: &Run) -> Result<Assessment> {
    let predictor = Predictor::of(model)?;
    let extracted = recordings::extract(&predictor, data, options, run)?;
    let data = extracted.as_ref().map_or(data, |(table, _)| table);
    let mut assessment = run.install(|compute| {
        let own = if let Predictor::Classifier(classifier) = &predictor { classifier.label.as_deref() } else { None };
        let label = options.label.as_deref().or(own.filter(|_| extracted.is_none())).unwrap_or("label");
        let mut rows = Dataset::open(data, &[label], predictor.columns())?;
        if options.label.is_some() {
            rows.text(label)?;
        }
        let mut assessment = match &predictor {
            Predictor::Classifier(classifier) => classify(classifier, &mut rows, label, compute)?,
            Predictor::Regressor(regressor) => regress(regressor, &mut rows)?,
        };
        assessment.notes.extend(rows.notes(run.spelling));
        Ok(assessment)
    })?;
    if let Some((_, report)) = extracted {
        assessment.notes.extend(report.notices);
        assessment.skipped = report.skipped;
    }
    Ok(assessment)
}

fn regress(regressor: &Regressor, rows: &mut Dataset) -> Result<Assessment> {
    let found = regressor.apply(rows)?;
    Ok(Assessment {
        finding: format!("Predicted {}. {}", count(rows.rows, "row"), found.finding),
        warnings: Some(found.errors.values().map(|errors| errors.warnings).sum()),
        targets: found.errors,
        notes: found.notes,
        ..Assessment::of(found.predictions)
    })
}

fn probability_of(class: &str) -> String {
    format!("probability_{class}")
}

/// Null where there is no code.
fn names_of(names: &[String], codes: impl IntoIterator<Item = Option<u32>>) -> ArrayRef {
    arrow_select::take::take(&texts(names), &UInt32Array::from_iter(codes), None).expect("the codes are in range")
}

fn classify(classifier: &Classifier, rows: &mut Dataset, label: &str, compute: &Compute) -> Result<Assessment> {
    let found = classifier.apply(rows, compute)?;
    let labels = rows.text(label).ok().filter(|labels| labels.codes.iter().any(Option::is_some));
    let classes =
        Vec::from_iter(labels.iter().flat_map(|labels| &labels.names).map(|name| classifier.class_called(name)));
    let truth = Vec::from_iter((0..rows.rows).map(|row| classes[labels?.codes[row]? as usize]));
    let sources = rows.text("source").ok();
    let (verdicts, of_rows) =
        sources.map(|sources| verdicts::find(sources, &found, &truth, &classifier.classes)).unzip();

    let mut columns = vec![("row", integers(0..rows.rows))];
    columns.extend(rows.clock.as_ref().map(|clock| ("time", time_array(clock.times.iter().copied(), clock.dated))));
    columns.extend(sources.map(|sources| ("source", names_of(&sources.names, sources.codes.iter().copied()))));
    columns.extend(
        rows.windows.as_ref().map(|own| ("start_sample", integers(own.start_samples.iter().map(|&at| at as usize)))),
    );
    let of_winner =
        found.classes.iter().zip(found.probabilities.rows()).map(|(class, row)| row[class.unwrap_or(0) as usize]);
    columns.push(("predicted", names_of(&classifier.classes, found.classes.iter().copied())));
    columns.push(("probability", floats(of_winner)));
    let of_classes = classifier.classes.iter().zip(found.probabilities.columns());
    let of_classes = of_classes.map(|(class, column)| (probability_of(class), floats(column.iter().copied())));
    let last = [
        rows.windows.is_some().then(|| ("flags", texts(found.flags.iter().map(|flags| flags.names())))),
        of_rows.map(|codes| ("verdict", names_of(&classifier.classes, codes))),
        labels.map(|labels| ("label", names_of(&labels.names, labels.codes.iter().copied()))),
    ];
    let owned = |(name, column): (&str, _)| (name.to_owned(), column);
    let all = columns.into_iter().map(owned).chain(of_classes).chain(last.into_iter().flatten().map(owned));

    let mut assessment = Assessment::of(table(all));
    assessment.verdicts = verdicts.unwrap_or_default();
    assessment.finding = verdicts::finding(&assessment.verdicts, &classifier.classes).unwrap_or(assessment.finding);
    assessment.score(&found, &truth);
    if let Some(windows) = found.flagged.in_words() {
        assessment.finding += &format!(" Check the sensors: faults in {windows} make predictions doubtful.");
    }
    let unknown = labels.iter().flat_map(|labels| &labels.names).zip(&classes).filter(|(_, class)| class.is_none());
    if let names @ [_, ..] = &Vec::from_iter(unknown.map(|(name, _)| name.clone()))[..] {
        assessment
            .notes
            .push(format!("These labels are not among the model's classes, and were not scored: {}.", listed(names)));
    }
    Ok(Assessment { classes: classifier.classes.clone(), flagged_windows: found.flagged, ..assessment })
}

impl Assessment {
    fn score(&mut self, found: &Classified, truth: &[Option<u32>]) {
        let (mut labels, mut prediction) = (Vec::new(), Prediction { classes: Vec::new(), scores: Vec::new() });
        for ((label, class), probabilities) in truth.iter().zip(&found.classes).zip(found.probabilities.rows()) {
            if let Some((label, class)) = label.zip(*class) {
                labels.push(label);
                prediction.classes.push(class);
                prediction.scores.extend(probabilities);
            }
        }
        if labels.is_empty() {
            return;
        }
        let scores = Scores::of(&labels, &prediction, found.probabilities.ncols());
        (self.scores, self.scored_rows) = (Some(scores), labels.len());
        self.finding +=
            &format!(" On the {} with labels, the F1 score is {}", count(labels.len(), "row"), percent(scores.f1));
        let labelled = Vec::from_iter(self.verdicts.iter().filter(|own| own.label.is_some()));
        let right = labelled.iter().filter(|own| own.verdict == own.label).count();
        if !labelled.is_empty() {
            self.verdict_accuracy = Some(right as f64 / labelled.len() as f64);
            self.finding +=
                &format!(", and the verdict is right for {right} of {}", count(labelled.len(), "recording"));
        }
        self.finding.push('.');
    }
}
