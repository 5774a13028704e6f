//! What all analyses are told about how to run.

use crate::{Device, Spelling, Watch};

/// How to run an analysis. Only the seed changes its results.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The default is one for each core.
    pub threads: Option<usize>,
    /// For spectra, nearest neighbours and permutation trials. The default is `auto`.
    pub device: Device,
    /// Of everything random.
    pub seed: u64,
    /// Shows the progress, and stops the work.
    pub watch: Watch,
    /// How notes name options.
    pub spelling: Spelling,
    #[doc(hidden)]
    pub _more: crate::options::MoreToCome,
}
