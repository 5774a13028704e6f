//! A labelled table with its folds: what `classify` and `select` have in common.

use std::path::PathBuf;

use crate::options::Words;
use rayon::prelude::*;

use super::faults::leave_out_faults;
use super::folds::{Fold, Ties, stratified, thinned};
use super::grid::Grid;
use super::labels::{Classes, classes, groups};
use super::metrics::ClassCounts;
use super::model::{Setting, search};
use super::prepare::{Pca, Scaler};
use super::{ClassifyOptions, Compute, Family, Labelled, Protocol, drift};
use crate::compute::stats::argmax;
use crate::dataset::{Data, Dataset, Extraction, FlaggedWindows, Numbers};
use crate::prose::{count, listed};
use crate::{Error, Result};

const USUAL_FOLDS: usize = 5;
const INNER_FOLDS: usize = 3;
/// Settings are told apart well enough on this many training rows, and as many held-out ones.
const TUNING_ROWS: usize = 4000;
/// An SVM's time grows with the square of the rows. Beyond this many it must be asked for.
const MOST_ROWS_FOR_SVM: usize = 20_000;
/// The folds keep scaled copies of the table.
const BYTES_PER_VALUE: u64 = 32;
/// Folds of a table take turns, so that memory does not grow with the threads, if it has more values than the first of
/// these, and a copy for each thread would have more than the second.
const MOST_CELLS_AT_ONCE: [usize; 2] = [2_000_000, 16_000_000];

pub struct Study<'a> {
    pub path: PathBuf,
    pub compute: &'a Compute,
    pub grid: Grid,
    pub protocol: Protocol,
    pub families: Vec<Family>,
    pub numbers: Numbers,
    pub extraction: Option<Extraction>,
    /// Each row's number in the table, which may have rows with no label too.
    pub table_rows: Vec<usize>,
    pub labels: Vec<u32>,
    pub class_names: Vec<String>,
    pub folds: Vec<Fold>,
    /// The recording or block of each row.
    pub units: Vec<u32>,
    /// The rows of each period of one state, if the states follow each other in time.
    pub periods: Option<Vec<Vec<usize>>>,
    pub notes: Vec<String>,
    pub flagged_windows: FlaggedWindows,
    pub label_column: String,
    pub group_column: Option<String>,
    groups: Vec<u32>,
    spans: Option<Vec<(u32, [f64; 2])>>,
}

/// The rows of a fold, ready for a model.
pub struct Stage {
    pub train: Labelled,
    pub test: Labelled,
}

impl<'a> Study<'a> {
    pub fn new(data: &Data, options: &ClassifyOptions, compute: &'a Compute) -> Result<Self> {
        let grid = Grid::new(options.protocol, &options.params)?;
        options.check()?;
        let asked_groups = options.groups.as_deref().filter(|name| !name.eq_ignore_ascii_case("none"));
        let mut table = Dataset::open(
            data,
            &Vec::from_iter([&*options.label].into_iter().chain(asked_groups)),
            std::slice::from_ref(&options.label),
        )?;
        table.text(&options.label)?;
        let mut numbers = table.take_chosen(&[])?;
        let (flagged_windows, of_faults) = leave_out_faults(&mut table, &mut numbers, &options.label)?;
        let has_values = |row: usize| numbers.has_values(row);
        let with_faults = |error: Error| {
            table.error(format!("{}. {}", error.text(), of_faults.join(" ")).trim_end_matches(['.', ' ']))
        };
        if !(0..table.rows).any(has_values) {
            return Err(with_faults(table.error(format!("its columns have no values: {}", listed(&numbers.names)))));
        }
        let Classes { rows: table_rows, labels, names: class_names, note } =
            classes(&table, &options.label, has_values).map_err(with_faults)?;
        let by_source = options.groups.is_none() && table.has("source");
        let group_column =
            asked_groups.or(by_source.then_some("source")).filter(|_| options.protocol == Protocol::Nested);
        let groups = groups(group_column.map(|name| table.text(name)).transpose()?, &table_rows);
        let spans = table.windows.as_ref().map(|windows| {
            table_rows.iter().map(|&row| (windows.sources.codes[row].unwrap_or(0), windows.spans[row])).collect()
        });

        // Times that have no dates may start again with each recording.
        let clock = table.clock.as_ref().filter(|clock| clock.dated || clock.times.is_sorted());
        let times: Option<Vec<_>> = clock.and_then(|clock| table_rows.iter().map(|&row| clock.times[row]).collect());
        let periods = times.and_then(|times| drift::periods(&times, &labels, class_names.len()));

        numbers.pick_rows(&table_rows);
        let empty = numbers.drop_empty();
        let mut notes = Vec::from_iter(note.into_iter().chain(of_faults));
        let unlabelled = table.rows - table_rows.len();
        notes.extend(
            (unlabelled > 0)
                .then(|| format!("Left out for having no label or no values: {}.", count(unlabelled, "row"))),
        );
        notes
            .extend((!empty.is_empty()).then(|| format!("Columns left out for having no values: {}.", listed(&empty))));
        notes.extend(table.notes(compute.spelling));
        table.check_memory(numbers.names.len(), BYTES_PER_VALUE)?;
        let mut families = if options.models.is_empty() { Family::ALL.to_vec() } else { options.models.clone() };
        families.retain(|&family| {
            family != Family::Lda || options.protocol == Protocol::Nested || !options.models.is_empty()
        });
        families.sort();
        families.dedup();
        let mut study = Self {
            path: table.path.clone(),
            compute,
            grid,
            protocol: options.protocol,
            families,
            numbers,
            extraction: table.extraction(),
            table_rows,
            labels,
            class_names,
            folds: Vec::new(),
            units: Vec::new(),
            periods,
            notes,
            flagged_windows,
            label_column: options.label.clone(),
            group_column: group_column.map(Into::into),
            groups,
            spans,
        };
        study.make_folds(options.folds)?;
        compute.spelling.apply_to(&mut study.notes);
        Ok(study)
    }

    fn make_folds(&mut self, asked: Option<usize>) -> Result<()> {
        let (rows, wanted) = (self.all_rows(), asked.unwrap_or(USUAL_FOLDS));
        let names = |classes: &[u32]| {
            listed(&classes.iter().map(|&class| self.class_names[class as usize].clone()).collect::<Vec<_>>())
        };
        if self.protocol == Protocol::Paper {
            (self.folds, self.units) = (stratified(&self.labels, &rows, wanted), self.groups.clone());
            self.notes.push("This is the published protocol, and its scores are optimistic: a recording can be on both sides of a split, and settings are chosen on the rows that are scored.".into());
        } else {
            let split = self.ties().split(&rows, wanted, asked.unwrap_or(2));
            if !split.blocked.is_empty() {
                self.notes.push(format!(
                    "Too few recordings to hold whole ones out: {}. Their rows were cut into consecutive blocks, with no window overlapping across a split, so the score may reflect the recording and not the state.",
                    names(&split.blocked)
                ));
            } else if self.group_column.is_none() {
                self.notes.push("No column says which rows are of one recording, so each class was cut into consecutive blocks. ‹groups› names such a column.".into());
            }
            (self.folds, self.units) = (split.folds, split.units);
        }
        if self.folds.len() < 2 || self.folds.iter().any(|fold| fold.train.is_empty()) {
            return Err(Error::input(
                &self.path,
                "it has too few rows that do not overlap to train on some and test on others",
            ));
        }
        let is_sometimes_absent =
            |&class: &u32| self.folds.iter().any(|fold| fold.test.iter().all(|&row| self.labels[row] != class));
        let rare: Vec<_> = (0..self.class_names.len() as u32).filter(is_sometimes_absent).collect();
        if !rare.is_empty() {
            self.notes.push(format!(
                "These classes are too small to be tested in each of the {} folds: {}.",
                self.folds.len(),
                names(&rare)
            ));
        }
        if self.folds.len() < wanted {
            self.notes.push(format!(
                "There are {} folds and not {wanted}, since no class has more recordings or rows.",
                self.folds.len()
            ));
        }
        Ok(())
    }

    pub(super) fn ties(&self) -> Ties<'_> {
        Ties { labels: &self.labels, groups: &self.groups, spans: self.spans.as_deref() }
    }

    pub fn all_rows(&self) -> Vec<usize> {
        (0..self.labels.len()).collect()
    }

    pub fn labelled(&self, x: faer::Mat<f64>, rows: &[usize]) -> Labelled {
        Labelled::new(x, rows.iter().map(|&row| self.labels[row]).collect(), self.class_names.len())
    }

    pub fn scaled(&self, rows: &[usize]) -> Labelled {
        self.labelled(Scaler::fit_within(&self.numbers.slices(), rows).apply(&self.numbers.slices(), rows), rows)
    }

    /// Folds within training rows: as many as it takes to hold out `enough` rows. There may be none.
    pub fn inner_folds(&self, rows: &[usize], enough: usize) -> Vec<Fold> {
        let mut folds = match self.protocol {
            Protocol::Paper => {
                return stratified(&self.labels, rows, USUAL_FOLDS)
                    .into_iter()
                    .filter(|fold| !fold.train.is_empty())
                    .collect();
            }
            Protocol::Nested => self.ties().split(rows, INNER_FOLDS, 2).folds,
        };
        let mut held_out = 0;
        folds.retain_mut(|fold| {
            [fold.train, fold.test] = [&fold.train, &fold.test].map(|rows| thinned(rows, &self.labels, TUNING_ROWS));
            let needed = held_out < enough && !fold.train.is_empty();
            held_out += if needed { fold.test.len() } else { 0 };
            needed
        });
        folds
    }

    pub fn stage(&self, fold: &Fold, pca: Option<f64>) -> Result<Stage> {
        let columns = self.numbers.slices();
        let scaler = Scaler::fit_within(&columns, &fold.train);
        let [mut train, mut test] = [&fold.train, &fold.test].map(|rows| scaler.apply(&columns, rows));
        if let Some(share) = pca {
            let pca = Pca::fit(&train, share)?;
            (train, test) = (pca.apply(&train), pca.apply(&test));
        }
        Ok(Stage { train: self.labelled(train, &fold.train), test: self.labelled(test, &fold.test) })
    }

    /// Bagging tries every column at every node, and an SVM's kernel takes every column of every two rows. Where they would
    /// take most of the time, they run only if the `options` name them.
    pub fn leave_out_slow_models(&mut self, options: &ClassifyOptions, most_values: usize) {
        if !options.models.is_empty() {
            return;
        }
        let (slow, note): (&[Family], _) = if self.labels.len() * self.numbers.columns.len() > most_values {
            let limit = count(most_values, "value");
            let note = format!(
                "The SVM and bagged trees are slow beyond {limit}, and were left out; ‹models› svm,bagging runs them."
            );
            (&[Family::Svm, Family::Bagging], note)
        } else if self.labels.len() > MOST_ROWS_FOR_SVM {
            let limit = count(MOST_ROWS_FOR_SVM, "row");
            (&[Family::Svm], format!("The SVM is slow beyond {limit}, and was left out; ‹models› svm runs it."))
        } else {
            return;
        };
        self.families.retain(|family| !slow.contains(family));
        self.notes.push(note);
        self.compute.spelling.apply_to(self.notes.last_mut());
    }

    /// Does `work` for each item, side by side if the table is small.
    pub fn each<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I) -> Result<T> + Sync + Send) -> Result<Vec<T>> {
        let most = MOST_CELLS_AT_ONCE[0].max(MOST_CELLS_AT_ONCE[1] / rayon::current_num_threads());
        if self.labels.len() * self.numbers.columns.len() <= most {
            items.par_iter().with_max_len(1).map(work).collect()
        } else {
            items.iter().map(work).collect()
        }
    }

    /// For each family, the setting with the best mean F1 in folds within `rows`.
    pub fn tune(&self, rows: &[usize], families: &[Family], pca: Option<f64>) -> Result<Vec<Setting>> {
        self.best_settings(&self.inner_folds(rows, TUNING_ROWS), families, pca)
    }

    pub fn best_settings(&self, folds: &[Fold], families: &[Family], pca: Option<f64>) -> Result<Vec<Setting>> {
        let grids: Vec<_> = families.iter().map(|&family| self.grid.settings(family)).collect();
        let scores = self.each(if grids.iter().all(|grid| grid.len() == 1) { &[] } else { folds }, |fold| {
            let Stage { train, test } = self.stage(fold, pca)?;
            let f1 =
                |prediction: super::Prediction| ClassCounts::of(&test.labels, &prediction.classes, test.classes).f1();
            self.each(&grids, |grid| {
                if grid.len() == 1 { Ok(vec![0.0]) } else { search(grid, (&train, &test.x), self.compute, f1) }
            })
        })?;
        let total = |family: usize, setting: usize| scores.iter().map(|fold| fold[family][setting]).sum::<f64>();
        let best = |(family, grid): (usize, &Vec<_>)| grid[argmax((0..grid.len()).map(|at| total(family, at)))];
        Ok(grids.iter().enumerate().map(best).collect())
    }

    /// A setting that was tuned on all features, for so many of them.
    pub fn for_features(&self, setting: Setting, count: usize) -> Setting {
        self.grid.for_subset(setting, count as f64 / self.numbers.columns.len() as f64)
    }

    /// One value for each row, from those for each fold's test rows.
    pub fn by_row<'f, T: Copy + Default + 'f>(&self, folds: impl Iterator<Item = &'f [T]>) -> Vec<T> {
        let mut values = vec![T::default(); self.labels.len()];
        for (fold, own) in self.folds.iter().zip(folds) {
            fold.test.iter().zip(own).for_each(|(&row, &value)| values[row] = value);
        }
        values
    }
}
