//! The chain of scales that turns a channel's raw counts into its units.

use super::index::{Properties, Property};
use crate::io::read::Samples;

/// More than DAQmx ever chains.
const MOST_SCALES: u32 = 64;
const MOST_COEFFICIENTS: u32 = 64;

#[derive(Default)]
pub struct Scaling {
    /// In the order in which they apply.
    steps: Vec<Step>,
    /// The DAQmx scaler that the chain starts from.
    pub raw_input: Option<u32>,
}

impl Scaling {
    /// `None` if the properties define no scale. An error names the scale that cannot be applied.
    pub fn of(properties: &Properties) -> Option<Result<Self, String>> {
        let property = |scale: u32, name: &str| properties.get(&format!("NI_Scale[{scale}]_{name}"));
        let stated = properties.get("NI_Number_Of_Scales").and_then(Property::number).map(|count| count as u32);
        let count = stated.or_else(|| {
            (0..MOST_SCALES).rfind(|&scale| property(scale, "Scale_Type").is_some()).map(|last| last + 1)
        })?;
        if properties.get("NI_Scaling_Status").and_then(Property::text) == Some("scaled") {
            return Some(Ok(Self::default()));
        }
        let (mut scale, mut scaling) = (count.checked_sub(1)?, Self::default());
        for _ in 0..MOST_SCALES {
            let Some(kind) = property(scale, "Scale_Type").and_then(Property::text) else {
                return Some(Ok(Self { raw_input: Some(scale), ..scaling }));
            };
            let number = |name: &str| property(scale, &format!("{kind}_{name}")).and_then(Property::number);
            let step = match kind {
                "Linear" => number("Y_Intercept")
                    .zip(number("Slope"))
                    .map(|(intercept, slope)| Step::Polynomial(vec![intercept, slope])),
                "Polynomial" => {
                    let terms = number("Coefficients_Size").map_or(4, |terms| (terms as u32).min(MOST_COEFFICIENTS));
                    (0..terms)
                        .map(|term| number(&format!("Coefficients[{term}]")))
                        .collect::<Option<_>>()
                        .map(Step::Polynomial)
                }
                "Strain" => Step::strain(number),
                "AdvancedAPI" => Some(Step::Polynomial(vec![0.0, 1.0])),
                _ => return Some(Err(format!("a {kind} scale, which spanwise cannot apply"))),
            };
            let Some(step) = step else { return Some(Err(format!("a {kind} scale that is incomplete"))) };
            scaling.steps.insert(0, step);
            scale = number("Input_Source").map_or(u32::MAX, |input| input as u32);
        }
        Some(Err("scales that feed each other".into()))
    }

    pub fn apply(&self, samples: Samples) -> Samples {
        if self.steps.is_empty() {
            return samples;
        }
        let mut values = samples.to_f64();
        self.steps.iter().for_each(|step| step.apply(&mut values));
        values.into()
    }
}

enum Step {
    /// With the constant term first.
    Polynomial(Vec<f64>),
    /// `gain * r / (1 + bend * r)`, where `r` is the voltage's change from `rest` over the excitation.
    Bridge { rest: f64, excitation: f64, gain: f64, bend: f64 },
}

impl Step {
    /// The strain that each of DAQmx's seven Wheatstone bridges measures.
    fn strain(number: impl Fn(&str) -> Option<f64>) -> Option<Self> {
        let poisson = number("Poisson_Ratio")?;
        let (sum, ratio) = (1.0 + poisson, (1.0 - poisson) / (1.0 + poisson));
        let leads = 1.0 + number("Lead_Wire_Resistance")? / number("Gage_Resistance")?;
        let (gain, bend) = match number("Configuration")? as u32 {
            10183 => (1.0, 0.0),
            10184 => (2.0 / sum, 0.0),
            10185 => (2.0 / sum, ratio),
            10188 => (4.0 * leads / sum, 2.0 * ratio),
            10189 => (2.0 * leads, 0.0),
            10271 | 10272 => (4.0 * leads, 2.0),
            _ => return None,
        };
        let gain = -gain * number("Bridge_Shunt_Calibration_Gain_Adjustment")? / number("Gage_Factor")?;
        Some(Self::Bridge {
            rest: number("Initial_Bridge_Voltage")?,
            excitation: number("Voltage_Excitation")?,
            gain,
            bend,
        })
    }

    fn apply(&self, values: &mut [f64]) {
        match *self {
            Self::Polynomial(ref terms) => match terms[..] {
                [intercept, slope] => values.iter_mut().for_each(|value| *value = *value * slope + intercept),
                _ => values
                    .iter_mut()
                    .for_each(|value| *value = terms.iter().rev().fold(0.0, |sum, term| sum * *value + term)),
            },
            Self::Bridge { rest, excitation, gain, bend } => values.iter_mut().for_each(|value| {
                let ratio = (*value - rest) / excitation;
                *value = gain * ratio / (1.0 + bend * ratio);
            }),
        }
    }
}
