use std::path::{Path, PathBuf};

use clap::Args;

use super::options::Common;
use super::{Done, analyse, console, extract, modes, simulate};
use crate::{
    ClassifyOptions, Data, DetectOptions, Detection, Error, Family, Job, Labels, Length, Method, ModesOptions, Outcome,
    Report, Result, SelectOptions, Selected, Selection, Simulation, State, TrackOptions, Truth, Until,
};

/// The monitored bridge is recorded about every second day. It is healthy for three periods and cracked in the fourth,
/// and its first year is the baseline.
const RECORDINGS_PER_PERIOD: usize = 75;
const HEALTHY_PERIODS: usize = 3;
const HOURS_APART: f64 = 49.0;
const BASELINE_END: &str = "2025-03-31";

#[derive(Args)]
pub struct Arguments {
    /// Where the recordings, their features and the reports go [default: a new temporary folder]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace an earlier demo in the folder
    #[arg(long)]
    overwrite: bool,
}

struct Demo<'a> {
    common: &'a Common,
    overwrite: bool,
}

pub fn run(Arguments { output, overwrite }: Arguments, common: &Common) -> Result<Done> {
    let temporary = || tempfile::Builder::new().prefix("spanwise-demo-").tempdir().map(tempfile::TempDir::keep);
    let folder = output.map_or_else(temporary, Ok).map_err(|cause| Error::output(&std::env::temp_dir(), cause))?;
    let demo = Demo { common, overwrite };
    let (extracted, selected) = demo.study(&folder)?;
    let monitoring = folder.join("monitoring");
    let (truths, detected) = demo.monitor(&monitoring)?;

    let mut summary = serde_json::json!(extracted);
    (summary["detect"], summary["select"]) = (serde_json::json!(detected.summary), serde_json::json!(selected.summary));
    let opened = &truths[HEALTHY_PERIODS * RECORDINGS_PER_PERIOD].start[..10];
    console::summary(common, &summary, || {
        let truth = format!("In truth, a crack opens on {opened} at midspan, where sensor acc_5 stands.");
        format!("{truth}\n\n{}", analyse::describe(&detected, &monitoring))
    });
    Ok(Done::Wholly)
}

impl Demo<'_> {
    fn say(&self, text: impl std::fmt::Display) {
        if !self.common.json && !self.common.quiet {
            console::say(text);
        }
    }

    fn simulate(&self, simulation: &Simulation, recordings: &Path) -> Result<Vec<Truth>> {
        let truths = simulate::with_progress(simulation, recordings, self.overwrite, self.common)?;
        self.say(simulate::describe(simulation, recordings));
        Ok(truths)
    }

    /// Finds the features that tell four states of a bridge apart.
    fn study(&self, folder: &Path) -> Result<(Report, Outcome<Selected>)> {
        let (recordings, table) = (folder.join("recordings"), folder.join("features.parquet"));
        self.simulate(&Simulation { seed: self.common.seed, ..Simulation::default() }, &recordings)?;
        let [from, to, into] = [&recordings, &table, folder].map(Path::display);

        self.say(format_args!("$ spanwise extract {from} --window 60s --label-from folder -o {to}"));
        let job = Job::new([&recordings], Length::Seconds(60.0), &table);
        let job = Job { labels: Labels::Folder, overwrite: self.overwrite, ..job };
        let extracted = extract::with_progress(self.common.settings(Selection::default()), &job, self.common)?;
        self.say(extract::describe(&extracted));

        self.say(format_args!("$ spanwise select {to} --model knn,svm,forest --method anova,rfe,cluster -o {into}"));
        let (models, methods) =
            (vec![Family::Knn, Family::Svm, Family::Forest], vec![Method::Anova, Method::Rfe, Method::Cluster]);
        let options =
            SelectOptions { study: ClassifyOptions { models, ..Default::default() }, methods, ..Default::default() };
        let selected = analyse::saved(&Data::file(&table), folder, self.overwrite, self.common, |data, run| {
            crate::select(data, &options, run)
        })?;
        self.say(analyse::describe(&selected, folder));
        Ok((extracted, selected))
    }

    /// Follows the modes of a second bridge until a crack raises an alarm.
    fn monitor(&self, folder: &Path) -> Result<(Vec<Truth>, Outcome<Detection>)> {
        let simulation = Simulation {
            states: [&[State::Healthy; HEALTHY_PERIODS][..], &[State::MidspanCrack]].concat(),
            files: RECORDINGS_PER_PERIOD,
            seconds: 90.0,
            interval: HOURS_APART * 3600.0,
            sensors: 9,
            seed: self.common.seed,
            ..Simulation::default()
        };
        let [recordings, table, tracks] = ["recordings", "modes.parquet", "tracks"].map(|name| folder.join(name));
        let [weather, sensors] = ["weather.csv", "sensors.csv"].map(|name| recordings.join(name));
        let truths = self.simulate(&simulation, &recordings)?;

        self.say(format_args!("$ spanwise modes {} -o {}", recordings.display(), table.display()));
        let job = Job { overwrite: self.overwrite, ..Job::new([&recordings], ModesOptions::WINDOW, &table) };
        self.say(extract::describe(&modes::with_progress(&job, &ModesOptions::default(), self.common)?.sweep));

        self.say(format_args!(
            "$ spanwise track {} --sensors {} -o {}",
            table.display(),
            sensors.display(),
            tracks.display()
        ));
        let options = TrackOptions { sensors: Some(sensors.clone()), ..TrackOptions::default() };
        let tracked = analyse::saved(&Data::file(&table), &tracks, self.overwrite, self.common, |data, run| {
            crate::track(data, &options, run)
        })?;
        self.say(analyse::describe(&tracked, &tracks));

        let flags =
            format!("--baseline {BASELINE_END} --weather-table {} --sensors {}", weather.display(), sensors.display());
        self.say(format_args!("$ spanwise detect {} {flags} -o {}", tracks.display(), folder.display()));
        let options = DetectOptions {
            baseline: Some(Until::Date(BASELINE_END.into())),
            weather_table: Some(weather),
            sensors: Some(sensors),
            ..DetectOptions::default()
        };
        let detected = analyse::saved(&Data::file(&tracks), folder, self.overwrite, self.common, |data, run| {
            crate::detect(data, &options, run)
        })?;
        Ok((truths, detected))
    }
}
