use std::path::{Path, PathBuf};

use clap::Args;

use super::options::Common;
use super::{Done, analyse, console, extract, simulate};
use crate::{
    ClassifyOptions, Data, DetectOptions, Error, Family, Job, Labels, Length, Method, Report, Result, SelectOptions,
    Selection, Simulation, State, Truth, Until,
};

/// The monitored bridge is recorded for a minute about once a day. The first year is its baseline.
const HEALTHY_RECORDINGS: usize = 480;
const BASELINE_RECORDINGS: usize = 356;
const HOURS_APART: f64 = 25.0;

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
    let (demo, monitoring) = (Demo { common, overwrite }, folder.join("monitoring"));

    let states = Simulation { seed: common.seed, ..Simulation::default() };
    let (_, extracted) = demo.features(&states, &folder)?;
    let years = Simulation {
        states: vec![State::Healthy, State::MidspanCrack],
        files: HEALTHY_RECORDINGS,
        seconds: 60.0,
        interval: HOURS_APART * 3600.0,
        sensors: 2,
        ..states
    };
    let (truths, Report { output: table, .. }) = demo.features(&years, &monitoring)?;

    demo.say(|| {
        format!("$ spanwise detect {} --baseline {BASELINE_RECORDINGS} -o {}", table.display(), monitoring.display())
    });
    let options = DetectOptions { baseline: Some(Until::Rows(BASELINE_RECORDINGS)), ..DetectOptions::default() };
    let detected = analyse::saved(&Data::file(&table), &monitoring, overwrite, common, |data, run| {
        crate::detect(data, &options, run)
    })?;
    demo.say(|| {
        format!(
            "{}In truth, the crack opened on {}.\n",
            analyse::describe(&detected, &monitoring),
            &truths[HEALTHY_RECORDINGS].start[..10]
        )
    });

    let table = &extracted.output;
    demo.say(|| {
        format!(
            "$ spanwise select {} --model knn,svm,forest --method anova,rfe,cluster -o {}",
            table.display(),
            folder.display()
        )
    });
    let study =
        ClassifyOptions { models: vec![Family::Knn, Family::Svm, Family::Forest], ..ClassifyOptions::default() };
    let options =
        SelectOptions { study, methods: vec![Method::Anova, Method::Rfe, Method::Cluster], ..SelectOptions::default() };
    let selected =
        analyse::saved(&Data::file(table), &folder, overwrite, common, |data, run| crate::select(data, &options, run))?;

    let mut summary = serde_json::json!(extracted);
    (summary["detect"], summary["select"]) = (serde_json::json!(detected.summary), serde_json::json!(selected.summary));
    console::summary(common, &summary, || analyse::describe(&selected, &folder));
    Ok(Done::Wholly)
}

impl Demo<'_> {
    fn say(&self, text: impl FnOnce() -> String) {
        if !self.common.json && !self.common.quiet {
            console::say(text());
        }
    }

    /// Simulates an archive, and extracts it.
    fn features(&self, simulation: &Simulation, folder: &Path) -> Result<(Vec<Truth>, Report)> {
        let (recordings, table) = (folder.join("recordings"), folder.join("features.parquet"));
        let truths = simulate::with_progress(simulation, &recordings, self.overwrite, self.common)?;
        let job = Job {
            labels: Labels::Folder,
            overwrite: self.overwrite,
            ..Job::new([&recordings], Length::Seconds(60.0), &table)
        };
        let report = extract::with_progress(self.common.settings(Selection::default()), &job, self.common)?;
        let command = format!(
            "spanwise extract {} --window 60s --label-from folder -o {}",
            recordings.display(),
            table.display()
        );
        self.say(|| {
            format!("{}\n$ {command}\n{}", simulate::describe(simulation, &recordings), extract::describe(&report))
        });
        Ok((truths, report))
    }
}
