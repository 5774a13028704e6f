use std::path::PathBuf;

use clap::Args;

use super::Done;
use super::console::{self, speed};
use super::options::{Common, amount, words};
use crate::bench::{self, Agreement, Measurement, Signal, Workload};
use crate::compute::engine::Engine;
use crate::io::destination::{self, Kind};
use crate::learn::timing::{Sample, Timing, time_kernels};
use crate::options::Words;
use crate::prose::rounded;
use crate::spectra::SpectraKind;
use crate::{Adapter, AdapterKind, Device, Error, FeatureSet, Result, Run, adapters};

/// The signal is held in memory.
const MOST_SAMPLES: usize = 1 << 32;

#[derive(Args)]
pub struct Arguments {
    /// Window lengths, in samples
    #[arg(long, alias = "window", value_name = "A,B", value_delimiter = ',', default_values_t = [1024, 8000, 30_000])]
    windows: Vec<usize>,
    /// Feature sets
    #[arg(long, value_name = "shm,tsfel,coupling", value_delimiter = ',', default_values_t = FeatureSet::ALL)]
    set: Vec<FeatureSet>,
    /// Kinds of spectra, each with its default settings and at the windows that are long enough for those
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = words::<SpectraKind>(), default_values_t = SpectraKind::ALL.to_vec())]
    kind: Vec<SpectraKind>,
    /// Samples in each run [default: 8M for each thread on the CPU, 256M on a GPU, 250k on a software adapter]
    #[arg(long, value_name = "N", value_parser = amount)]
    samples: Option<usize>,
    /// Time only the features, the spectra, or kNN and permutation trials
    #[arg(long, value_name = "features|spectra|learning")]
    only: Option<Only>,
    /// Also write the figures to this Parquet file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Only {
    Features,
    Spectra,
    Learning,
}

pub fn run(arguments: Arguments, common: &Common) -> Result<Done> {
    let check = |path: &PathBuf| destination::check_file(path, Kind::Timings, arguments.overwrite, &[]);
    arguments.output.iter().try_for_each(check)?;
    let is_timed = |part| arguments.only.is_none_or(|only| only == part);
    let sets = arguments.set.iter().filter(|_| is_timed(Only::Features)).map(|&set| Workload::Features(set));
    let kinds = arguments.kind.iter().filter(|_| is_timed(Only::Spectra)).map(|&kind| Workload::Spectra(kind));
    let all = sets.chain(kinds).flat_map(|work| arguments.windows.iter().map(move |&window| (work, window)));
    let mut jobs = Vec::from_iter(all);
    let can_run = |&(work, window): &(Workload, usize)| work.check(window).is_ok();
    if jobs.iter().any(can_run) {
        jobs.retain(|job| matches!(job.0, Workload::Features(_)) || can_run(job));
    }
    jobs.iter().try_for_each(|&(work, window)| work.check(window))?;
    if arguments.samples.is_some_and(|samples| samples > MOST_SAMPLES) {
        return Err(Error::Settings(format!("--samples is over the limit of {MOST_SAMPLES}")));
    }
    let threads = crate::compute::thread_pool(common.threads)?.current_num_threads();
    let mut devices = vec![(Device::Cpu, arguments.samples.unwrap_or(8_000_000 * threads))];
    let adapter = (common.device != Device::Cpu).then(adapters).and_then(|all| common.device.choose(&all).cloned());
    let kind = adapter.as_ref().map(|adapter| adapter.kind);
    if kind.is_some() || common.device == Device::Gpu {
        let usual = if kind.is_some_and(|kind| kind != AdapterKind::Software) { 256_000_000 } else { 250_000 };
        devices.insert(0, (Device::Gpu, arguments.samples.unwrap_or(usual)));
    }
    let longest =
        devices.iter().map(|device| device.1).chain(jobs.iter().map(|&(work, window)| window * work.channels())).max();
    let signal = Signal::new(longest.filter(|_| !jobs.is_empty()).unwrap_or(2), common.seed);

    let bar = console::progress_bar(common, "Timing", "{pos} of {len}");
    bar.set_length((jobs.len() * devices.len()) as u64);
    let (mut measurements, mut agreements) = (Vec::new(), Vec::new());
    for (work, window) in jobs {
        for &(device, samples) in &devices {
            measurements.push(signal.measure(&mut Engine::new(device, common.threads)?, work, window, samples)?);
            bar.inc(1);
        }
        if let ([_, _], [.., gpu, cpu]) = (&devices[..], &measurements[..]) {
            agreements.push(signal.compare(work, gpu, cpu));
        }
    }
    bar.finish_and_clear();
    let timings = if is_timed(Only::Learning) { learning(kind, common)? } else { Vec::new() };
    let differs =
        |own: &&Timing| timings.iter().any(|other| other.kernel == own.kernel && other.answers != own.answers);
    let machine = machine(adapter.as_ref(), threads);
    let data = serde_json::json!({ "machine": machine, "measurements": measurements, "agreement": agreements, "learning": timings });
    console::answer(common, &data, || {
        let mut parts = vec![machine.clone()];
        if !measurements.is_empty() {
            parts.extend([speeds(&measurements), stages(&measurements), agreement(&agreements)]);
        }
        parts.extend((!timings.is_empty()).then(|| kernels(&timings)));
        let verdict = if timings.iter().any(|own| differs(&own)) { "DIFFERENT" } else { "the same" };
        parts
            .extend((kind.is_some() && !timings.is_empty()).then(|| format!("The devices predict {verdict} classes.")));
        parts.join("\n\n")
    });
    arguments.output.iter().try_for_each(|path| bench::write(path, &measurements, &timings, arguments.overwrite))?;
    let columns = agreements.iter().flat_map(|agreement| agreement.disagreeing.iter().map(String::as_str));
    match &columns.chain(timings.iter().find(differs).map(|timing| timing.kernel)).collect::<Vec<_>>()[..] {
        [] => Ok(Done::Wholly),
        names => Err(Error::Gpu(format!("its results differ from the CPU's in {}", names.join(", ")))),
    }
}

/// What a report of a fault needs to say.
fn machine(adapter: Option<&Adapter>, threads: usize) -> String {
    use std::env::consts::{ARCH, OS};
    let gpu = adapter.map_or("no GPU".into(), |Adapter { name, kind, backend, driver, .. }| {
        format!("{name} ({kind}, {backend}, driver {driver})")
    });
    format!("spanwise {} on {OS} {ARCH}, {}, {gpu}", env!("CARGO_PKG_VERSION"), console::count(threads, "thread"))
}

/// Both devices get the same rows, so that their answers can be compared.
fn learning(gpu: Option<AdapterKind>, common: &Common) -> Result<Vec<Timing>> {
    let rows = match gpu {
        None => [20_000, 5000],
        Some(AdapterKind::Software) => [600, 24],
        Some(_) => [200_000, 50_000],
    };
    let devices =
        (gpu.is_some() || common.device == Device::Gpu).then_some(Device::Gpu).into_iter().chain([Device::Cpu]);
    Ok(devices
        .map(|device| time_kernels(Sample::Synthetic(rows), &Run { device, ..common.run() }))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

fn kernels(timings: &[Timing]) -> String {
    let row = |timing: &Timing| {
        let rate = match timing.kernel {
            "knn" => format!("{} G pairs/s", rounded(timing.per_second / 1e9)),
            kernel if kernel.ends_with("trials") => format!("{} M trials/s", rounded(timing.per_second / 1e6)),
            _ => String::new(),
        };
        let rows = format!("{} by {}", timing.rows[0], timing.rows[1]);
        [
            timing.kernel.into(),
            rows,
            format!("{} s", rounded(timing.seconds)),
            rate,
            device(&timing.device, timing.threads, timing.software),
        ]
    };
    console::table(
        std::iter::once(["kernel", "rows", "time", "rate", "device"].map(String::from)).chain(timings.iter().map(row)),
    )
}

fn device(name: &str, threads: usize, software: bool) -> String {
    match name {
        "cpu" => format!("cpu, {}", console::count(threads, "thread")),
        name if software => format!("{name}: software, no GPU's speed"),
        name => name.into(),
    }
}

fn speeds(measurements: &[Measurement]) -> String {
    let header = ["set", "window", "from memory", "NPY files to Parquet", "device"].map(String::from);
    let rows = measurements.iter().map(|m| {
        [
            m.set.clone(),
            m.window.to_string(),
            speed(m.from_memory),
            speed(m.from_files),
            device(&m.device, m.threads, m.software),
        ]
    });
    console::table(std::iter::once(header).chain(rows))
}

fn stages(measurements: &[Measurement]) -> String {
    let row = |m: &Measurement| {
        let digits = if m.stages.iter().all(|stage| stage.1 < 1.0) { 3 } else { 1 };
        let times: Vec<_> =
            m.stages.iter().map(|(stage, nanoseconds)| format!("{stage} {nanoseconds:.digits$}")).collect();
        [m.set.clone(), m.window.to_string(), if m.device == "cpu" { "cpu" } else { "gpu" }.into(), times.join(", ")]
    };
    format!(
        "Nanoseconds per sample by stage (on the CPU, of one thread):\n{}",
        console::table(measurements.iter().map(row))
    )
}

fn agreement(agreements: &[Agreement]) -> String {
    let (values, outside) =
        agreements.iter().fold((0, 0), |sums, agreement| (sums.0 + agreement.values, sums.1 + agreement.outside));
    let verdict =
        if agreements.iter().all(|agreement| agreement.disagreeing.is_empty()) { "agree" } else { "DISAGREE" };
    match values {
        0 => "No GPU was timed, so no results were compared. --device gpu takes a software adapter too.".into(),
        _ => format!("The devices {verdict}: {outside} of {values} values differ by more than the tolerances."),
    }
}
