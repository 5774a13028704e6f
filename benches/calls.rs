//! Makes one call of the Rust library for `interfaces.py`, and prints its seconds.
//!
//!     cargo run --release --example calls -- WORK INPUT OUTPUT
//!
//! WORK is check, modes, track, coupling or a kind of spectra. Recordings are at 200 Hz, in windows of 150 s.

use std::time::Instant;

use spanwise::{Data, Device, Extractor, FeatureSet, Job, Run, Settings, SpectraOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [work, input, output] = <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
        .map_err(|_| "give the work, the input and the output")?;
    let (mut job, run) = (Job::new([&input], "150s".parse()?, &output), Run { device: Device::Cpu, ..Run::default() });
    (job.rate, job.overwrite) = (Some(200.0), true);
    let started = Instant::now();
    match &*work {
        "check" => spanwise::check(&job, &Default::default(), &run, |_| {})?.save(&output, true)?,
        "modes" => drop(spanwise::modes(&job, &Default::default(), &run, |_| {})?),
        "track" => spanwise::track(&Data::file(input), &Default::default(), &run)?.save(&output, true)?,
        "coupling" => {
            let settings = Settings { features: FeatureSet::Coupling.into(), device: run.device, ..Default::default() };
            spanwise::sweep(&mut Extractor::new(settings)?, &job, |_| {})?;
        }
        kind => {
            let options = SpectraOptions { kind: serde_json::from_value(kind.into())?, ..Default::default() };
            spanwise::spectra(&job, &options, &run, |_| {})?;
        }
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
