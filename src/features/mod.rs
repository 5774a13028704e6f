//! What the features are: the catalogue, the plan for one window shape, and the final formulas.
//!
//! A window is [conditioned](condition) to f32, a back end reduces it to a [`Summary`] of the
//! planned [`Stages`], and the catalogue's formulas turn that into columns in f64.

mod analysis;
mod catalogue;
mod cpu;
mod extractor;
mod gpu;
mod measured;
pub(crate) mod plan;
mod selection;
mod stages;
pub(crate) mod summary;
mod tolerance;

pub(crate) use crate::compute::{LONGEST_WINDOW, Quality, Window, condition};
use crate::signal::Band;
pub(crate) use analysis::FeatureAnalysis;
pub use catalogue::{Feature, FeatureSet};
pub use extractor::{Extractor, Features, Settings, sweep, sweep_to_memory};
pub(crate) use plan::Plan;
pub use selection::Selection;
pub(crate) use stages::Stages;
pub(crate) use summary::Summary;
pub use tolerance::Tolerance;
