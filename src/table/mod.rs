//! The feature table: its columns, its metadata, and how it is written.

pub mod atomic;
mod builder;
pub mod columns;
mod csv;
mod key;
mod metadata;
mod writer;

pub use builder::{Builder, Row};
pub use key::{Flags, Key};
pub use metadata::{FORMAT_VERSION, Metadata, Stamp, TableSettings, WindowShape, is_feature_table};
pub use writer::{Writer, has_extension, write_table};
