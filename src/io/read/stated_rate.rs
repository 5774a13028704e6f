//! The rate that a file's scalars and attributes state, and the arrays that each is meant for.

use super::arrays::Variable;
use super::time_column::is_among;
use super::time_scale::nanoseconds_in;

/// Those of one place in a file.
#[derive(Clone, Default)]
pub struct StatedRate {
    definite: Option<f64>,
    /// A plain `rate` may be a shaft's or a load's.
    vague: Option<f64>,
    /// Each with what the names of its arrays have in them: `2` of `fs2`, `acc` of `acc_fs`.
    tagged: Vec<(String, f64)>,
}

/// Hertz in one of the unit.
fn hertz_in(unit: &str) -> Option<f64> {
    [("hz", 1.0), ("khz", 1e3)].into_iter().find(|known| unit.trim().eq_ignore_ascii_case(known.0)).map(|known| known.1)
}

/// Runs of letters and runs of digits, in lower case.
fn words(name: &str) -> Vec<String> {
    let lower = name.to_lowercase();
    let runs = lower.as_bytes().chunk_by(|a, b| {
        a.is_ascii_digit() == b.is_ascii_digit() && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
    });
    runs.filter(|run| run[0].is_ascii_alphanumeric()).map(|run| String::from_utf8_lossy(run).into_owned()).collect()
}

impl StatedRate {
    /// `unit` is the value's own. One that ends the name counts too.
    pub fn of(name: &str, value: Option<f64>, unit: Option<&str>) -> Self {
        const RATES: &str = "fs fshz sr srate fsamp samplerate sampleratehz samplingrate samplingratehz samplefreq samplingfreq samplefrequency samplingfrequency";
        const STEPS: &str = "dt deltat samplinginterval sampleinterval samplingperiod sampleperiod timestep";
        let (Some(value), mut words) = (value.filter(|value| value.is_normal() && *value > 0.0), words(name)) else {
            return Self::default();
        };
        let in_name = words.pop_if(|last| hertz_in(last).or(nanoseconds_in(last)).is_some());
        let unit = unit.or(in_name.as_deref());
        let (as_rate, as_step) = (
            value * unit.and_then(hertz_in).unwrap_or(1.0),
            1e9 / (value * unit.and_then(nanoseconds_in).unwrap_or(1e9)),
        );
        let rate = |words: &[String]| {
            let name = words.concat();
            // A step in binary is seldom exact.
            is_among(&name, RATES)
                .then_some(as_rate)
                .or(is_among(&name, STEPS).then(|| super::rate::nominal(as_step, 1e-7)))
        };
        let definite = rate(&words);
        let tagged = (1..words.len()).map(|at| words.split_at(at)).find_map(|(start, end)| {
            rate(start).map(|rate| (end.join(" "), rate)).or(rate(end).map(|rate| (start.join(" "), rate)))
        });
        Self {
            definite,
            vague: (words == ["rate"]).then_some(as_rate),
            tagged: Vec::from_iter(tagged.filter(|_| definite.is_none())),
        }
    }

    pub fn or(mut self, mut other: Self) -> Self {
        self.tagged.append(&mut other.tagged);
        Self { definite: self.definite.or(other.definite), vague: self.vague.or(other.vague), tagged: self.tagged }
    }

    /// Makes it the rate of only those arrays whose path has this in it.
    pub fn only_for(self, path: &str) -> Self {
        Self {
            tagged: Vec::from_iter(self.definite.or(self.vague).map(|rate| (words(path).join(" "), rate))),
            ..Self::default()
        }
    }

    /// Gives the rate to those of a place's `variables` that have none. A place with no variables
    /// holds settings: its rate is returned, for the arrays beside it.
    pub fn settle(self, variables: &mut [Variable]) -> Self {
        for variable in variables.iter_mut().filter(|variable| variable.rate.is_none()) {
            let name = format!(" {} ", words(&variable.path).join(" "));
            let own = self
                .tagged
                .iter()
                .filter(|(tag, _)| name.contains(&format!(" {tag} ")))
                .max_by_key(|(tag, _)| tag.len());
            // A single number after `fs` is a copy's, unless an array has it too.
            let lone = self.tagged.first().filter(|(tag, _)| self.tagged.len() == 1 && tag.parse::<u32>().is_ok());
            variable.rate = own.map(|(_, rate)| *rate).or(self.definite).or(lone.map(|(_, rate)| *rate)).or(self.vague);
        }
        if variables.is_empty() { self } else { Self::default() }
    }
}
