//! Arguments that several commands share.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::options::Words;
use crate::{Device, Run, Selection, Settings, Spelling};

pub const FLAGS: Spelling = Spelling(|name| match name {
    "models" => "--model".into(),
    "params" => "--param".into(),
    _ => format!("--{}", name.replace('_', "-")),
});

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    pub threads: Option<usize>,
    /// Where to compute. `auto` times the CPU and the GPU on a long job, and keeps the faster. `gpu` takes the best
    /// adapter, even a software one, and fails if there is none
    #[arg(long, global = true, default_value = "auto", value_name = "auto|cpu|gpu", display_order = 100)]
    pub device: Device,
    /// The seed of the random numbers; the same seed gives the same result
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
        Run { threads: self.threads, device: self.device, seed: self.seed, spelling: FLAGS, ..Run::default() }
    }

    pub fn settings(&self, features: Selection) -> Settings {
        Settings { features, device: self.device, threads: self.threads, ..Settings::default() }
    }
}

pub fn words<T: Words>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|known| known.word()))
        .try_map(|word| T::of_word(&word).ok_or("it is not one of the possible values"))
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
