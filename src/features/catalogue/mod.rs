//! Every feature, once: its name, columns, meaning, needs and formula.

mod band;
mod cepstral;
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
use super::{Band, Stages};
use crate::{Error, Result};
pub use sets::FeatureSet;

/// The columns of the widest feature.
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
}

#[derive(Debug)]
enum Formula {
    One(fn(&Measured) -> f64),
    Several(usize, fn(&Measured, &mut [f64])),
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
        if self.uses_band() {
            (2.0 * band_frame_span(rate, band.unwrap_or(Band::whole(rate))) - 1e-9).ceil() as usize
        } else {
            self.shortest
        }
    }

    pub(super) fn column(&self, index: usize) -> String {
        match self.formula {
            Formula::One(_) => self.name.to_owned(),
            Formula::Several(..) => format!("{}_{index}", self.name),
        }
    }

    pub(super) fn evaluate(&self, measured: &Measured, values: &mut [f64; MOST_COLUMNS]) {
        match self.formula {
            _ if self.uses_band() && measured.conditioned.quality.constant => values.fill(f64::NAN),
            Formula::One(formula) => values[0] = formula(measured),
            Formula::Several(width, formula) => formula(measured, &mut values[..width]),
        }
    }

    fn width(&self) -> usize {
        match self.formula {
            Formula::One(_) => 1,
            Formula::Several(width, _) => width,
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

    const fn at_least(mut self, samples: usize) -> Self {
        self.shortest = samples;
        self
    }
}

const fn feature(name: &'static str, meaning: &'static str, formula: Formula) -> Feature {
    Feature { name, meaning, stages: Stages::empty(), ranks: |_| Vec::new(), shortest: 2, formula }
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
        let in_sets: BTreeSet<_> = FeatureSet::Shm.names().chain(FeatureSet::Tsfel.names()).collect();
        assert_eq!(in_sets, all().map(Feature::name).collect());
        let columns: Vec<_> = all().flat_map(Feature::columns).collect();
        assert_eq!(columns.len(), columns.iter().collect::<BTreeSet<_>>().len());
    }
}
