use std::sync::Arc;

use super::catalogue::{self, MOST_COLUMNS};
use super::measured::Measured;
use super::{Band, Feature, FeatureSet, Stages};
use crate::io::read::text::with_lists;
use crate::io::table::ColumnName;
use crate::{Error, Result};

/// The columns to compute, in order.
#[derive(Clone, Debug)]
pub struct Selection {
    columns: Arc<Vec<String>>,
    picks: Arc<Vec<Pick>>,
    references: Vec<String>,
}

#[derive(Clone, Debug)]
struct Pick {
    feature: &'static Feature,
    /// Pairs of one of the feature's values and the column that it goes to.
    places: Vec<(usize, usize)>,
}

impl Selection {
    /// Takes whole features (`mfcc`) and single columns (`mfcc_3`) of any set, in any case.
    /// A column named twice appears once, and `CHANNEL__` before a name is ignored.
    pub fn named<N: AsRef<str>>(names: impl IntoIterator<Item = N>) -> Result<Self> {
        let mut selection = Self { columns: Arc::default(), picks: Arc::default(), references: Vec::new() };
        for name in names {
            let name = name.as_ref().trim().to_lowercase();
            let (feature, values) = catalogue::find(ColumnName::parse(&name).feature)?;
            values.for_each(|value| selection.add(feature, value));
        }
        if selection.columns.is_empty() {
            return Err(Error::Settings("no features are named; `spanwise features` lists them".into()));
        }
        if selection.is_coupling() && selection.picks.len() > 1 {
            return Err(Error::Settings(
                "coupling has a row for each pair of channels, so it needs a table of its own".into(),
            ));
        }
        Ok(selection)
    }

    /// As the options `set` and `features` choose: the `names`, with each `@FILE` for its lines, or else the set.
    pub fn choose(set: FeatureSet, names: &[String], band: Option<Band>) -> Result<Self> {
        match Self::from(set) {
            _ if !names.is_empty() => Self::named(with_lists(names)?),
            whole if band.is_some() && !whole.uses_band() => {
                Err(Error::Settings(format!("‹band› has no effect on the {set} set")))
            }
            whole => Ok(whole),
        }
    }

    /// For `coupling`: pairs every channel with only these, which are names or globs.
    pub fn with_references(self, references: Vec<String>) -> Self {
        Self { references, ..self }
    }

    pub(crate) fn references(&self) -> &[String] {
        &self.references
    }

    /// Whether its rows are of pairs of channels.
    pub fn is_coupling(&self) -> bool {
        self.stages().contains(Stages::CROSS_SPECTRA)
    }

    /// For each column of its first feature, which of that feature's values it is.
    pub(super) fn indices(&self) -> Vec<usize> {
        self.picks[0].places.iter().map(|&(value, _)| value).collect()
    }

    /// The names of the columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The features that the columns belong to.
    pub fn features(&self) -> impl Iterator<Item = &'static Feature> + '_ {
        self.picks.iter().map(|pick| pick.feature)
    }

    /// Whether a [`Band`] changes any column.
    pub fn uses_band(&self) -> bool {
        self.stages().intersects(Stages::IN_BAND)
    }

    pub(crate) fn stages(&self) -> Stages {
        self.features().map(|feature| feature.stages).collect()
    }

    /// The feature that needs the longest window, and that length.
    pub(crate) fn most_demanding(&self, rate: f64, band: Option<Band>) -> (&'static Feature, usize) {
        let needs = self.features().map(|feature| (feature, feature.shortest_window(rate, band)));
        needs.reduce(|most, next| if next.1 > most.1 { next } else { most }).expect("a selection is never empty")
    }

    /// Writes one row. NaN stands for undefined.
    pub(super) fn evaluate(&self, measured: &Measured, row: &mut [f64]) {
        let mut values = [0.0; MOST_COLUMNS];
        for pick in self.picks.iter() {
            pick.feature.evaluate(measured, &mut values);
            for &(value, column) in &pick.places {
                row[column] = if values[value].is_finite() { values[value] } else { f64::NAN };
            }
        }
    }

    fn add(&mut self, feature: &'static Feature, value: usize) {
        let (picks, columns) = (Arc::make_mut(&mut self.picks), Arc::make_mut(&mut self.columns));
        let index = picks.iter().position(|pick| pick.feature.name() == feature.name()).unwrap_or_else(|| {
            picks.push(Pick { feature, places: Vec::new() });
            picks.len() - 1
        });
        let places = &mut picks[index].places;
        if places.iter().all(|place| place.0 != value) {
            places.push((value, columns.len()));
            columns.push(feature.column(value));
        }
    }
}

impl From<FeatureSet> for Selection {
    fn from(set: FeatureSet) -> Self {
        Self::named(set.names()).expect("sets name only features of the catalogue")
    }
}

impl Default for Selection {
    fn default() -> Self {
        FeatureSet::default().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_have_their_published_sizes() {
        assert_eq!(Selection::from(FeatureSet::Tsfel).columns().len(), 156);
        assert_eq!(Selection::from(FeatureSet::Shm).columns().len(), 183);
    }

    #[test]
    fn columns_keep_the_order_asked_for_and_appear_once() {
        let selection = Selection::named(["mfcc_3", "Mean", "ecdf_percentile", "mfcc_1", "mean"]).unwrap();
        assert_eq!(selection.columns(), ["mfcc_3", "mean", "ecdf_percentile_0", "ecdf_percentile_1", "mfcc_1"]);
    }

    #[test]
    fn only_the_needed_stages_are_planned() {
        assert_eq!(Selection::named(["min", "mean"]).unwrap().stages(), Stages::empty());
        assert_eq!(Selection::named(["kurtosis", "median"]).unwrap().stages(), Stages::MOMENTS | Stages::RANKS);
    }

    #[test]
    fn unknown_names_are_explained() {
        let message = |name| Selection::named([name]).unwrap_err().to_string();
        assert!(message("kurtosys").contains("did you mean `kurtosis`"));
        assert!(message("mfcc_12").contains("mfcc_0 to mfcc_11"));
    }
}
