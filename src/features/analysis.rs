//! Features as an analysis of the sweep.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Band, Plan, Selection};
use crate::compute::backend::KernelCache;
use crate::compute::kernel::Kernel;
use crate::io::read::channel_matcher;
use crate::io::rows::Rows;
use crate::io::table::{Pair, TableSettings};
use crate::prose::listed;
use crate::spectra::coupling::{self, Coupling};
use crate::sweep::{Analysis, Subject};
use crate::{Error, Result};

pub struct FeatureAnalysis {
    selection: Selection,
    band: Option<Band>,
    plans: KernelCache<(usize, f64), Plan>,
    couplings: KernelCache<(usize, f64, Vec<[usize; 2]>), Coupling>,
}

impl FeatureAnalysis {
    pub fn new(selection: Selection, band: Option<Band>) -> Result<Self> {
        if !selection.references().is_empty() && !selection.is_coupling() {
            return Err(Error::Settings("‹reference› needs ‹set› coupling".into()));
        }
        Ok(Self { selection, band, plans: KernelCache::default(), couplings: KernelCache::default() })
    }

    /// A reference that is absent is no error while another is there, so that one dead sensor costs no recording.
    fn pairs(&self, channels: &[String]) -> Result<Vec<[usize; 2]>> {
        let wanted = self.selection.references();
        let matchers =
            Vec::from_iter(wanted.iter().map(|wanted| channel_matcher(wanted, channels.iter().map(String::as_str))));
        let is_reference = |&at: &usize| matchers.iter().any(|matches| matches(&channels[at]));
        match Vec::from_iter((0..channels.len()).filter(is_reference)) {
            none if none.is_empty() && !wanted.is_empty() => Err(Error::Settings(format!(
                "‹reference› {} is not among the channels: {}",
                wanted.join(","),
                listed(channels)
            ))),
            references => Ok(coupling::pairs(channels.len(), &references)),
        }
    }
}

impl Analysis for FeatureAnalysis {
    fn settings(&self) -> TableSettings {
        let band = self.band.filter(|_| self.selection.uses_band()).map(|band| band.to_string());
        let mut others = serde_json::Map::from_iter([("band".into(), band.into())]);
        others.extend(self.selection.is_coupling().then(|| ("reference".into(), self.selection.references().into())));
        TableSettings { features: self.selection.columns().to_vec(), wide: None, others }
    }

    fn rows(&self) -> Rows {
        if self.selection.is_coupling() { Rows::OfPairs } else { Rows::OfChannels }
    }

    fn check(&self, samples: usize, rate: Option<f64>) -> Result<()> {
        // The need of a whole spectrum is the same at every rate, and no band needs less.
        Plan::check(&self.selection, samples, rate.unwrap_or(1.0), rate.and(self.band))
    }

    fn shortest_window(&self, rate: f64) -> usize {
        self.selection.most_demanding(rate, self.band).1
    }

    fn kernel(&self, samples: usize, rate: f64, channels: &[String]) -> Result<Arc<dyn Kernel>> {
        if self.selection.is_coupling() {
            let (pairs, band) = (self.pairs(channels)?, self.band.unwrap_or(Band::whole(rate)));
            let make = |_: &_| Ok(Coupling::new(samples, rate, band, pairs.clone(), self.selection.indices()));
            return Ok(self.couplings.get((samples, rate, pairs.clone()), make)?);
        }
        Ok(self.plans.get((samples, rate), |kept| {
            let reuse_from = kept.iter().map(|(_, plan)| &**plan).find(|plan| plan.rate == rate);
            Plan::new(&self.selection, samples, rate, self.band, reuse_from)
        })?)
    }

    fn subjects(&self, channels: &[String]) -> Result<Vec<Subject>> {
        let subject = |[a, b]: [usize; 2]| Subject {
            name: Pair(&channels[a], &channels[b]).to_string(),
            channels: if a == b { vec![a] } else { vec![a, b] },
        };
        Ok(self.pairs(channels)?.into_iter().map(subject).collect())
    }

    fn frequencies(&self, rate: f64) -> BTreeMap<String, Vec<f64>> {
        let axes =
            self.selection.features().map(|feature| (feature.name().into(), feature.frequencies(rate, self.band)));
        axes.filter(|(_, hertz)| !hertz.is_empty()).collect()
    }
}
