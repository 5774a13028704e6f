//! A classifier as it is saved and applied: with its columns, their preparation, and how they were extracted.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::labels::plain;
use super::model::{Fitted, Setting, search};
use super::prepare::{Pca, Scaler};
use super::study::Study;
use super::{Compute, Prediction, exponentiate, svm};
use crate::Result;
use crate::dataset::{Dataset, Extraction, FlaggedWindows};
use crate::io::model::Stored;
use crate::io::table::Flags;

/// Rows that are prepared at once.
const BLOCK_ROWS: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct Classifier {
    pub columns: Vec<String>,
    pub extraction: Option<Extraction>,
    pub classes: Vec<String>,
    /// The column that held them. Models of version 0.1.0 lack it.
    #[serde(default)]
    pub label: Option<String>,
    scaler: Scaler,
    pca: Option<Pca>,
    fitted: Fitted,
    /// The factor on an SVM's margins before their softmax.
    sharpness: Option<f64>,
}

/// What a classifier makes of each row of a table.
pub struct Classified {
    /// `None` for a row with no values.
    pub classes: Vec<Option<u32>>,
    /// By row and class; NaN for such a row.
    pub probabilities: Array2<f64>,
    /// The faults of the channels that the model uses.
    pub flags: Vec<Flags>,
    /// Whether any of those channels has no fault.
    pub has_sound_channel: Vec<bool>,
    pub flagged: FlaggedWindows,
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
            label: Some(study.label_column.clone()),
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

    /// The class of that name, in any spelling that training would have taken for it.
    pub fn class_called(&self, name: &str) -> Option<u32> {
        let name = plain(name);
        self.classes.iter().position(|class| plain(class) == name).map(|class| class as u32)
    }

    /// A dead sensor's values count as missing. Those of a clipped one stay, since a median would hide a strong event.
    pub fn apply(&self, table: &mut Dataset, compute: &Compute) -> Result<Classified> {
        table.check_extraction(self.extraction.as_ref(), &self.columns)?;
        let (mut numbers, all) = (table.take_named(&self.columns)?, Vec::from_iter(0..table.rows));
        let keeps_flagged = self.extraction.as_ref().is_some_and(|extraction| extraction.keep_flagged);
        if !keeps_flagged {
            table.faults.blank(&mut numbers, &all, Flags::CONSTANT);
        }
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
                classes[row] = Some(class);
                probabilities[row * count..][..count].copy_from_slice(own);
            }
        }
        let faults = table.faults.of_channels(&numbers.infos);
        let is_sound =
            |&row: &usize| keeps_flagged || faults.is_empty() || faults.iter().any(|own| own[row].is_empty());
        Ok(Classified {
            classes,
            probabilities: Array2::from_shape_vec((table.rows, count), probabilities).expect("each row has each class"),
            flags: all.iter().map(|&row| faults.iter().map(|own| own[row]).collect()).collect(),
            has_sound_channel: all.iter().map(is_sound).collect(),
            flagged: table.faults.count(&numbers.infos, &all),
        })
    }
}
