//! The command, as users run it.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod folders;
mod formats;
mod labels;
mod text;
mod windows;
