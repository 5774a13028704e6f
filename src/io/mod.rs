//! Files in and out: recordings, tables, models, and the check before every write.

pub mod destination;
pub mod model;
pub mod read;
pub mod rows;
pub mod table;
