//! A classifier as it is saved and applied: with its columns, their preparation, and how they were extracted.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::model::{Fitted, Setting, search};
use super::prepare::{Pca, Scaler};
use super::study::Study;
use super::{Compute, Prediction, exponentiate, svm};
use crate::Result;
use crate::dataset::{Dataset, Extraction};
use crate::io::model::Stored;
use crate::io::table::columns::{floats, texts};

/// Rows that are prepared at once.
const BLOCK_ROWS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct Classifier {
    pub columns: Vec<String>,
    extraction: Option<Extraction>,
    classes: Vec<String>,
    scaler: Scaler,
    pca: Option<Pca>,
    fitted: Fitted,
    /// The factor on an SVM's margins before their softmax.
    sharpness: Option<f64>,
}

impl Stored for Classifier {
    const KIND: &str = "classifier";
}

impl Classifier {
    /// On all rows of the study.
    pub(super) fn fit(study: &Study, setting: Setting, pca: Option<f64>) -> Result<Self> {
        let (columns, rows) = (study.numbers.slices(), study.all_rows());
        let scaler = Scaler::fit(&columns, &rows);
        let scaled = scaler.apply(&columns, &rows);
        let projection = pca.map(|share| Pca::fit(&scaled, share)).transpose()?;
        let train = study.labelled(projection.as_ref().map(|pca| pca.apply(&scaled)).unwrap_or(scaled), &rows);
        let calibrate = || {
            let held_out = study.each(&study.folds, |fold| {
                let stage = study.stage(fold, pca)?;
                Ok((
                    search(&[setting], (&stage.train, &stage.test.x), study.compute, |found| found.scores)?
                        .swap_remove(0),
                    stage.test.labels,
                ))
            })?;
            let (scores, labels): (Vec<_>, Vec<_>) = held_out.into_iter().unzip();
            Ok(svm::sharpness(&scores.concat(), &labels.concat(), train.classes))
        };
        Ok(Self {
            columns: study.numbers.names.clone(),
            extraction: study.extraction.clone(),
            classes: study.class_names.clone(),
            sharpness: matches!(setting, Setting::Svm(_)).then(calibrate).transpose()?,
            fitted: setting.fit(&train, study.compute)?,
            scaler,
            pca: projection,
        })
    }

    pub(super) fn importances(&self) -> Option<&[f64]> {
        match (&self.fitted, &self.pca) {
            (Fitted::Forest(forest), None) => Some(&forest.importances),
            _ => None,
        }
    }

    /// The columns `predicted`, `probability`, and one of probabilities for each class.
    /// They are null for a row with no values.
    pub fn apply(&self, table: &mut Dataset, compute: &Compute) -> Result<Vec<(String, ArrayRef)>> {
        table.check_extraction(self.extraction.as_ref(), &self.columns)?;
        let numbers = table.take_named(&self.columns)?;
        let (columns, rows) =
            (numbers.slices(), Vec::from_iter((0..table.rows).filter(|&row| numbers.has_values(row))));
        let count = self.classes.len();
        let (mut classes, mut probabilities) = (vec![None; table.rows], vec![f64::NAN; table.rows * count]);
        for rows in rows.chunks(BLOCK_ROWS) {
            let scaled = self.scaler.apply(&columns, rows);
            let mut found =
                self.fitted.predict(&self.pca.as_ref().map(|pca| pca.apply(&scaled)).unwrap_or(scaled), compute)?;
            if let Some(sharpness) = self.sharpness {
                found.scores.chunks_exact_mut(count).for_each(|margins| exponentiate(margins, sharpness));
                found.scores = Prediction::of_weights(found.scores, count).scores;
            }
            for ((&row, class), own) in rows.iter().zip(found.classes).zip(found.scores.chunks_exact(count)) {
                classes[row] = Some(class as usize);
                probabilities[row * count..][..count].copy_from_slice(own);
            }
        }
        let of_winner = classes.iter().enumerate().map(|(row, class)| probabilities[row * count + class.unwrap_or(0)]);
        let names = arrow_array::UInt32Array::from_iter(classes.iter().map(|class| class.map(|class| class as u32)));
        let predicted =
            arrow_select::take::take(&texts(&self.classes), &names, None).expect("the classes are in range");
        let of_class = |(class, name)| {
            (format!("probability_{name}"), floats(probabilities.iter().copied().skip(class).step_by(count)))
        };
        Ok([("predicted".into(), predicted), ("probability".into(), floats(of_winner))]
            .into_iter()
            .chain(self.classes.iter().enumerate().map(of_class))
            .collect())
    }
}
