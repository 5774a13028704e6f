//! Every feature, once: its name, columns, meaning, unit, needs, formula and tolerance.

mod band;
mod cepstral;
mod coupling;
mod distribution;
mod sets;
mod shape;
mod short_time;
mod spectral;
mod temporal;
mod wavelet;

use std::ops::Range;

use super::measured::Measured;
use super::plan::band_frame_span;
use super::summary::FRAME_BINS;
use super::tolerance::ErrorScales;
use super::{Band, Stages};
use crate::{Error, Result};
pub use sets::FeatureSet;

/// The columns of the widest feature of one channel.
pub const MOST_COLUMNS: usize = FRAME_BINS;

/// One kind of measurement on a window, giving one column or several numbered ones.
#[derive(Debug)]
pub struct Feature {
    name: &'static str,
    meaning: &'static str,
    pub(super) stages: Stages,
    /// The ranks that the formula reads, for a window length.
    pub(super) ranks: fn(usize) -> Vec<usize>,
    shortest: usize,
    formula: Formula,
    /// `{}` stands for the channel's.
    unit: Option<&'static str>,
    /// The frequency of each column, at a rate and in a band.
    axis: fn(f64, Band) -> Vec<f64>,
    /// How far a result may lie from its definition in f64.
    pub(super) tolerance: fn(ErrorScales) -> f64,
}

#[derive(Debug)]
enum Formula {
    One(fn(&Measured) -> f64),
    Several(usize, fn(&Measured, &mut [f64])),
    /// Its kernel has the formula.
    OfPairs(usize),
}

impl Feature {
    /// Its name, which is also its column's if it has only one.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it measures, in one line.
    pub fn meaning(&self) -> &'static str {
        self.meaning
    }

    /// The names of its columns.
    pub fn columns(&self) -> impl Iterator<Item = String> + '_ {
        (0..self.width()).map(|index| self.column(index))
    }

    /// Whether it looks only inside the [`Band`].
    pub fn uses_band(&self) -> bool {
        self.stages.intersects(Stages::IN_BAND)
    }

    /// The fewest samples that it can be computed from. No band means the whole spectrum.
    pub fn shortest_window(&self, rate: f64, band: Option<Band>) -> usize {
        let band = band.unwrap_or(Band::whole(rate));
        match self.formula {
            Formula::OfPairs(_) => crate::spectra::coupling::shortest_window(rate, band),
            _ if self.uses_band() => (2.0 * band_frame_span(rate, band) - 1e-9).ceil() as usize,
            _ => self.shortest,
        }
    }

    /// The unit of its values, for a channel in `channel_unit`. `None` if it has none, or that is not known.
    pub fn unit(&self, channel_unit: Option<&str>) -> Option<String> {
        match (self.unit?, channel_unit) {
            (own, _) if !own.contains("{}") => Some(own.into()),
            (own, Some(unit)) if own == "{}" || unit.chars().all(char::is_alphabetic) => Some(own.replace("{}", unit)),
            (own, unit) => unit.map(|unit| own.replace("{}", &format!("({unit})"))),
        }
    }

    /// In Hz, for each of its columns. Empty unless they stand for frequencies.
    pub fn frequencies(&self, rate: f64, band: Option<Band>) -> Vec<f64> {
        (self.axis)(rate, band.unwrap_or(Band::whole(rate)))
    }

    pub(super) fn column(&self, index: usize) -> String {
        match self.formula {
            Formula::One(_) => self.name.to_owned(),
            Formula::Several(..) | Formula::OfPairs(_) => format!("{}_{index}", self.name),
        }
    }

    pub(super) fn evaluate(&self, measured: &Measured, values: &mut [f64; MOST_COLUMNS]) {
        match self.formula {
            _ if self.uses_band() && measured.conditioned.quality.constant => values.fill(f64::NAN),
            Formula::One(formula) => values[0] = formula(measured),
            Formula::Several(width, formula) => formula(measured, &mut values[..width]),
            Formula::OfPairs(_) => values.fill(f64::NAN),
        }
    }

    fn width(&self) -> usize {
        match self.formula {
            Formula::One(_) => 1,
            Formula::Several(width, _) | Formula::OfPairs(width) => width,
        }
    }

    const fn needs(mut self, stages: Stages) -> Self {
        self.stages = self.stages.union(stages);
        self
    }

    const fn reads_ranks(mut self, ranks: fn(usize) -> Vec<usize>) -> Self {
        self.ranks = ranks;
        self.needs(Stages::RANKS)
    }

    const fn in_unit(mut self, unit: &'static str) -> Self {
        self.unit = Some(unit);
        self
    }

    const fn along(mut self, axis: fn(f64, Band) -> Vec<f64>) -> Self {
        self.axis = axis;
        self
    }

    const fn within(mut self, tolerance: fn(ErrorScales) -> f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    const fn at_least(mut self, samples: usize) -> Self {
        self.shortest = samples;
        self
    }
}

const fn feature(name: &'static str, meaning: &'static str, formula: Formula) -> Feature {
    Feature {
        name,
        meaning,
        stages: Stages::empty(),
        ranks: |_| Vec::new(),
        shortest: 2,
        formula,
        unit: None,
        axis: |_, _| Vec::new(),
        tolerance: |e| 5e-6 * e.size,
    }
}

const fn one(name: &'static str, meaning: &'static str, formula: fn(&Measured) -> f64) -> Feature {
    feature(name, meaning, Formula::One(formula))
}

const fn several(
    name: &'static str,
    width: usize,
    meaning: &'static str,
    formula: fn(&Measured, &mut [f64]),
) -> Feature {
    feature(name, meaning, Formula::Several(width, formula))
}

fn fill(values: &mut [f64], mut value: impl FnMut(usize) -> f64) {
    for (index, slot) in values.iter_mut().enumerate() {
        *slot = value(index);
    }
}

fn all() -> impl Iterator<Item = &'static Feature> {
    let groups = [
        distribution::FEATURES,
        temporal::FEATURES,
        spectral::FEATURES,
        band::FEATURES,
        short_time::FEATURES,
        cepstral::FEATURES,
        wavelet::FEATURES,
        coupling::FEATURES,
    ];
    groups.into_iter().flatten()
}

/// The feature that a feature's or column's name refers to, and which of its values.
pub fn find(name: &str) -> Result<(&'static Feature, Range<usize>)> {
    let by_name = |name| all().find(|feature| feature.name == name);
    if let Some(feature) = by_name(name) {
        return Ok((feature, 0..feature.width()));
    }
    let numbered = name.rsplit_once('_').and_then(|(stem, index)| Some((by_name(stem)?, index.parse::<usize>().ok()?)));
    let hint = match numbered.filter(|(feature, _)| feature.width() > 1) {
        Some((feature, index)) if index < feature.width() => return Ok((feature, index..index + 1)),
        Some((feature, _)) => format!("there are {} to {}", feature.column(0), feature.column(feature.width() - 1)),
        None => match all().map(|feature| (strsim::levenshtein(name, feature.name), feature.name)).min() {
            Some((distance, nearest)) if distance <= 3 => format!("did you mean `{nearest}`?"),
            _ => "`spanwise features` lists them".to_owned(),
        },
    };
    Err(Error::Settings(format!("no feature is called `{name}`: {hint}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_feature_is_in_a_set_and_every_column_name_is_unique() {
        let in_sets: BTreeSet<_> =
            FeatureSet::ALL.into_iter().chain([FeatureSet::Coupling]).flat_map(FeatureSet::names).collect();
        assert_eq!(in_sets, all().map(Feature::name).collect());
        let columns: Vec<_> = all().flat_map(Feature::columns).collect();
        assert_eq!(columns.len(), columns.iter().collect::<BTreeSet<_>>().len());
    }
}
