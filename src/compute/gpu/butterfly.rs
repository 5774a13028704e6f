//! Writes small DFTs as straight-line WGSL.

use std::f64::consts::TAU;

/// `fn dft{radix}`, from and to an array of `radix` points.
pub fn function(radix: usize) -> String {
    let mut code = Code::default();
    let inputs: Vec<_> = (0..radix).map(|i| format!("v[{i}]")).collect();
    let outputs = code.dft(&inputs).join(", ");
    let array = format!("array<vec2f, {radix}>");
    format!("fn dft{radix}(v: {array}) -> {array} {{\n{}    return {array}({outputs});\n}}\n", code.lines.concat())
}

#[derive(Default)]
struct Code {
    lines: Vec<String>,
}

impl Code {
    fn define(&mut self, expression: String) -> String {
        let name = format!("t{}", self.lines.len());
        self.lines.push(format!("    let {name} = {expression};\n"));
        name
    }

    fn dft(&mut self, points: &[String]) -> Vec<String> {
        let n = points.len();
        match (2..n).find(|&factor| n.is_multiple_of(factor)) {
            Some(2) if n > 4 && n.is_multiple_of(4) => self.composite(points, 4),
            Some(factor) => self.composite(points, factor),
            None if n == 2 => ["+", "-"].map(|sign| self.define(format!("{} {sign} {}", points[0], points[1]))).into(),
            None => self.odd_prime(points),
        }
    }

    /// Cooley and Tukey's split into `factor` interleaved parts.
    fn composite(&mut self, points: &[String], factor: usize) -> Vec<String> {
        let (n, rest) = (points.len(), points.len() / factor);
        let part = |first: usize| points[first..].iter().step_by(factor).cloned().collect::<Vec<_>>();
        let parts: Vec<_> = (0..factor).map(|first| self.dft(&part(first))).collect();
        let mut bins = vec![String::new(); n];
        for k in 0..rest {
            let turned: Vec<_> = parts.iter().enumerate().map(|(i, part)| self.turned(&part[k], i * k, n)).collect();
            for (i, bin) in self.dft(&turned).into_iter().enumerate() {
                bins[k + i * rest] = bin;
            }
        }
        bins
    }

    /// `point` times exp(-2πi steps / n).
    fn turned(&mut self, point: &str, steps: usize, n: usize) -> String {
        let (sin, cos) = (-TAU * steps as f64 / n as f64).sin_cos();
        match steps {
            0 => point.to_owned(),
            _ if 4 * steps == n => self.define(format!("times_minus_i({point})")),
            _ => self.define(format!("times({point}, vec2f({cos:.12}, {sin:.12}))")),
        }
    }

    /// Mirrored points share their cosines and sines, which quarters the products.
    fn odd_prime(&mut self, points: &[String]) -> Vec<String> {
        let n = points.len();
        let mut paired =
            |sign| (1..=n / 2).map(|j| self.define(format!("{} {sign} {}", points[j], points[n - j]))).collect();
        let (sums, differences): (Vec<_>, Vec<_>) = (paired("+"), paired("-"));
        let mut bins = vec![String::new(); n];
        bins[0] = self.define([&points[..1], &sums].concat().join(" + "));
        for k in 1..=n / 2 {
            let weighted = |terms: &[String], wave: fn(f64) -> f64| {
                let products = terms
                    .iter()
                    .zip(1..)
                    .map(|(term, j)| format!("{term} * {:.12}", wave(TAU * (j * k) as f64 / n as f64)));
                products.collect::<Vec<_>>().join(" + ")
            };
            let even = self.define(format!("{} + {}", points[0], weighted(&sums, f64::cos)));
            let odd = self.define(format!("times_minus_i({})", weighted(&differences, f64::sin)));
            bins[k] = self.define(format!("{even} + {odd}"));
            bins[n - k] = self.define(format!("{even} - {odd}"));
        }
        bins
    }
}
