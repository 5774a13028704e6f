//! Applies a saved classifier or regression to a table.

use arrow_array::RecordBatch;

use crate::dataset::{Data, Dataset, time_array};
use crate::io::table::columns::{integers, table, texts};
use crate::learn::Classifier;
use crate::monitor::Regressor;
use crate::{Model, Result, Run};

/// A row for each row of the table, with `row`, `time` and, for windows, `source` and `start_sample`.
///
/// A classifier adds `predicted`, its `probability`, and `probability_CLASS` for each class. A regression adds the
/// columns of its own `predictions`. The schema's metadata may have `notes` on the table, one a line.
pub fn predict(model: &Model, data: &Data, run: &Run) -> Result<RecordBatch> {
    run.install(|compute| {
        if model.is::<Regressor>() {
            let regressor: Regressor = model.decode()?;
            let mut rows = Dataset::open(data, &[], regressor.columns())?;
            return regressor.apply(&mut rows).map(|predictions| with_notes(predictions, &rows, run));
        }
        let classifier: Classifier = model.decode()?;
        let mut rows = Dataset::open(data, &[], &classifier.columns)?;
        let results = classifier.apply(&mut rows, compute)?;
        let mut keys = vec![("row", integers(0..rows.rows))];
        keys.extend(rows.clock.as_ref().map(|clock| ("time", time_array(clock.times.iter().copied(), clock.dated))));
        if let Some(windows) = &rows.windows {
            keys.push(("source", texts((0..rows.rows).map(|row| windows.sources.get(row).unwrap_or_default()))));
            keys.push(("start_sample", integers(windows.start_samples.iter().map(|&start| start as usize))));
        }
        Ok(with_notes(
            table(keys.into_iter().map(|(name, column)| (name.to_owned(), column)).chain(results)),
            &rows,
            run,
        ))
    })
}

fn with_notes(mut predictions: RecordBatch, table: &Dataset, run: &Run) -> RecordBatch {
    let notes = table.notes(run.spelling);
    if !notes.is_empty() {
        predictions.schema_metadata_mut().insert("notes".to_owned(), notes.join("\n"));
    }
    predictions
}
