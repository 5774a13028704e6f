//! Operational modal analysis: the modes of each window, and their tracks over time.

mod analysis;
mod figures;
mod identify;
mod listing;
mod mode;
mod report;
mod sensors;
mod sweep;
mod track;

pub use identify::identify_modes;
pub use listing::WindowModes;
pub use mode::{Mode, mac};
pub use num_complex::Complex64;
pub use sweep::{ModesOptions, ModesSummary, modes, modes_to_memory};
pub use track::{LeftOutTrack, Reason, TrackOptions, TrackedMode, Tracking, track};
