//! What the features are: the catalogue, the plan for one window shape, and the final formulas.
//!
//! A window is [conditioned](condition) to f32, a back end reduces it to a [`Summary`] of the
//! planned [`Stages`], and the catalogue's formulas turn that into columns in f64.

mod band;
mod catalogue;
mod clipping;
pub(crate) mod condition;
mod measured;
pub(crate) mod plan;
mod selection;
mod stages;
pub(crate) mod summary;
mod tolerance;
mod window;

pub use band::Band;
pub use catalogue::{Feature, FeatureSet};
pub(crate) use plan::Plan;
pub use selection::Selection;
pub(crate) use stages::Stages;
pub(crate) use summary::Summary;
pub use tolerance::Tolerance;
pub use window::{Quality, Window};

/// The most samples that one window may hold.
pub const LONGEST_WINDOW: usize = 1 << 26;
