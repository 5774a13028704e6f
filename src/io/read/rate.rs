//! The rates that loggers are set to.

/// How far a logger's clock may run from its nominal rate.
pub const CLOCK_DRIFT: f64 = 2e-4;

pub fn to_digits(value: f64, count: usize) -> f64 {
    format!("{value:.*e}", count - 1).parse().unwrap_or(value)
}

/// The usual rates next to `rate`: round ones, powers of two, and master clocks over a divider.
fn usual_rates(rate: f64) -> impl Iterator<Item = f64> {
    let round = [1.0, 2.0, 4.0].map(|factor| to_digits(factor * rate, 2) / factor);
    let doubled = [1.0, 3.0, 10.0, 100.0, 1000.0, 44_100.0].map(|base: f64| base * (rate / base).log2().round().exp2());
    let divided = [50_000.0, 51_200.0, 102_400.0].map(|clock: f64| clock / (clock / rate).round().clamp(1.0, 31.0));
    let minutes = 1.0 / (60.0 * (1.0 / rate / 60.0).round());
    round.into_iter().chain(doubled).chain(divided).filter(move |_| rate >= 1.0).chain([minutes])
}

fn nearest(rate: f64, candidates: impl Iterator<Item = f64>, tolerance: f64) -> Option<f64> {
    let error = |candidate: &f64| (candidate / rate - 1.0).abs();
    candidates.filter(|candidate| error(candidate) <= tolerance).min_by(|a, b| error(a).total_cmp(&error(b)))
}

/// The nearest usual rate within a relative `tolerance`. A logger may also be set to a round period.
pub fn usual(rate: f64, tolerance: f64) -> Option<f64> {
    nearest(rate, usual_rates(rate), tolerance)
        .or_else(|| nearest(rate, [1.0 / to_digits(1.0 / rate, 2)].into_iter(), tolerance))
}

/// The same, or one of three digits such as a MEMS sensor's 416 Hz, or else seven digits of the rate.
pub fn nominal(rate: f64, tolerance: f64) -> f64 {
    usual(rate, tolerance)
        .or_else(|| nearest(rate, [to_digits(rate, 3)].into_iter(), tolerance))
        .unwrap_or_else(|| to_digits(rate, 7))
}

/// The relative rounding of a step as a header writes it. One of under six decimals and with no padding, such as
/// `0.03`, is taken as exact.
pub fn rounding(written: &str) -> f64 {
    let mantissa = written.trim().split(['e', 'E', 'd', 'D']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    let decimals = mantissa.split_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len());
    let is_exact = decimals < 6 && digits.trim_start_matches('0').len() < 3;
    if is_exact { 1e-9 } else { digits.parse::<f64>().map_or(0.0, |units| 0.501 / units).max(1e-9) }
}

/// From a step in `unit` seconds, as it is written.
pub fn of_step(written: &str, unit: f64) -> Option<f64> {
    let step = written.trim().replace(',', ".").replace(['d', 'D'], "e").parse::<f64>().ok()? * unit;
    (step.is_normal() && step > 0.0).then(|| nominal(1.0 / step, rounding(written)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_moves_only_as_far_as_its_tolerance_and_to_the_nearest_usual_one() {
        for rate in
            [100.0, 62.5, 4096.0, 4100.0, 25_600.0, 51_200.0 / 31.0, 1650.0, 1000.0 / 3.0, 22_050.0, 1.0 / 1800.0, 0.2]
        {
            for drift in [-1.5e-4, 0.0, 1.5e-4] {
                assert!((nominal(rate * (1.0 + drift), CLOCK_DRIFT) / rate - 1.0).abs() < 1e-12, "{rate}");
            }
        }
        assert_eq!([nominal(100.05, CLOCK_DRIFT), nominal(100.05, 1e-3)], [100.05, 100.0]);
    }

    #[test]
    fn a_rounded_step_gives_the_rate_that_it_was_rounded_from() {
        for (step, rate) in [
            ("0.000195", 5120.0),
            ("0,000039", 25_600.0),
            ("9.76563E-04", 1024.0),
            (".0200", 50.0),
            ("0.003", 1000.0 / 3.0),
        ] {
            assert!((of_step(step, 1.0).unwrap() / rate - 1.0).abs() < 1e-12, "{step}");
        }
    }
}
