//! Arguments that several commands share.

use clap::Args;

use crate::{Device, Run, Selection, Settings};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    pub threads: Option<usize>,
    /// `auto` takes a real GPU when the job is big enough; `gpu` takes the best adapter of any kind, or fails
    #[arg(long, global = true, default_value = "auto", value_name = "auto|cpu|gpu", display_order = 100)]
    pub device: Device,
    /// Seed of everything random
    #[arg(long, global = true, default_value = "0", value_name = "N", display_order = 100)]
    pub seed: u64,
    /// Print no progress and no summary
    #[arg(long, short, global = true, display_order = 100)]
    pub quiet: bool,
    /// Print the summary as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Common {
    pub fn run(&self) -> Run {
        Run { threads: self.threads, device: self.device, seed: self.seed, ..Run::default() }
    }

    pub fn settings(&self, features: Selection) -> Settings {
        Settings { features, band: None, device: self.device, threads: self.threads }
    }
}
