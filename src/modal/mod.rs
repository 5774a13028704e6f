//! Operational modal analysis: the modes of each window, and their tracks over time.

mod analysis;
mod figures;
mod identify;
mod listing;
mod locate;
mod mode;
mod report;
mod sensors;
mod shapes;
mod sweep;
mod track;

pub use identify::identify_modes;
pub use listing::WindowModes;
pub use locate::{Location, Locator};
pub use mode::{Mode, mac};
pub use num_complex::Complex64;
pub use sensors::Sensors;
pub use shapes::UsualShapes;
pub use sweep::{ModesOptions, ModesSummary, modes, modes_to_memory};
pub use track::{LeftOutTrack, Reason, TrackFolder, TrackOptions, TrackedMode, Tracking, track};
