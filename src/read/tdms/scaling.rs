//! The chain of scales that turns a channel's raw counts into its units.

use super::index::{Properties, Property};
use crate::read::Samples;

/// More than DAQmx ever chains.
const MOST_SCALES: u32 = 64;
const MOST_COEFFICIENTS: u32 = 64;

#[derive(Default)]
pub struct Scaling {
    /// In the order in which they apply, each with its constant term first.
    polynomials: Vec<Vec<f64>>,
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
            let coefficients = match kind {
                "Linear" => [number("Y_Intercept"), number("Slope")].into_iter().collect(),
                "Polynomial" => {
                    let terms = number("Coefficients_Size").map_or(4, |terms| (terms as u32).min(MOST_COEFFICIENTS));
                    (0..terms).map(|term| number(&format!("Coefficients[{term}]"))).collect()
                }
                "AdvancedAPI" => Some(vec![0.0, 1.0]),
                _ => return Some(Err(format!("a {kind} scale, which spanwise cannot apply"))),
            };
            let Some(coefficients) = coefficients else {
                return Some(Err(format!("a {kind} scale with a coefficient missing")));
            };
            scaling.polynomials.insert(0, coefficients);
            scale = number("Input_Source").map_or(u32::MAX, |input| input as u32);
        }
        Some(Err("scales that feed each other".into()))
    }

    pub fn apply(&self, samples: Samples) -> Samples {
        if self.polynomials.is_empty() {
            return samples;
        }
        let mut values = samples.to_f64();
        for polynomial in &self.polynomials {
            match polynomial[..] {
                [intercept, slope] => values.iter_mut().for_each(|value| *value = *value * slope + intercept),
                _ => values
                    .iter_mut()
                    .for_each(|value| *value = polynomial.iter().rev().fold(0.0, |sum, term| sum * *value + term)),
            }
        }
        values.into()
    }
}
