//! Arguments that several commands share.

use clap::Args;

use crate::{Conventions, DateOrder, DecimalMark, Device, Run, Selection, Settings};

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

#[derive(Args)]
#[command(next_help_heading = "For tables that are ambiguous")]
pub struct ConventionArguments {
    /// The column that holds the time, or `none` [default: found by its name or content]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// How to read dates such as 01/02/2024
    #[arg(long, value_name = "dmy|mdy|ymd")]
    date_order: Option<DateOrder>,
    /// The decimal mark of numbers such as 1,234
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,
}

impl From<ConventionArguments> for Conventions {
    fn from(arguments: ConventionArguments) -> Self {
        Self { date_order: arguments.date_order, decimal_mark: arguments.decimal, time_column: arguments.time_column }
    }
}

/// A count with an optional `k`, `M`, `G` or `T`, perhaps followed by `B` or, for powers of 1024, `iB`.
pub fn amount(text: &str) -> Result<usize, String> {
    let lower = text.to_lowercase();
    let (number, unit) = lower.split_at(lower.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000.0_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix);
    let amount = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * base.powi(power as i32));
    amount
        .filter(|amount| (1.0..1e18).contains(amount))
        .map(|amount| amount as usize)
        .ok_or("write an amount such as 500M or 2GB".into())
}
