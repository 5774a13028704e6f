//! The host's side of each shader: its sizes, tables and outputs.

/// The index of a field among the summary's f64s.
macro_rules! field {
    ($($path:tt)+) => {
        std::mem::offset_of!(crate::features::Summary, $($path)+) / size_of::<f64>()
    };
}

mod filters;
mod order;
mod spectral;
mod time;

use crate::compute::Window;
use crate::compute::condition::Conditioned;
use crate::compute::gpu::fft;
use crate::compute::gpu::recipe::{Limits, MOST_THREADS, Recipe};
use crate::compute::kernel::GpuKernel;
use crate::features::{Plan, Stages, Summary};

impl GpuKernel for Plan {
    fn recipe(&self, limits: Limits) -> Recipe {
        let mut recipe = Recipe::empty(self.samples, 1, size_of::<Summary>() / size_of::<f64>(), limits);
        recipe.histogram = self.has(Stages::HISTOGRAM);
        time::add(&mut recipe, self);
        order::add(&mut recipe, self);
        spectral::add(&mut recipe, self);
        filters::add(&mut recipe, self);
        recipe
    }

    fn finish(&self, channels: &[Window], conditioned: &[Conditioned], summary: &[f64], values: &mut [f64]) {
        Plan::finish(self, channels[0], &conditioned[0], &bytemuck::cast_slice(summary)[0], values);
    }
}

/// Threads for a workgroup that sums over `items`: enough work for each to outweigh the reduction.
fn threads_for(items: usize) -> usize {
    (items / 32).next_power_of_two().clamp(64, MOST_THREADS)
}

#[cfg(test)]
mod tests {
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::*;
    use crate::compute::gpu::recipe::Dispatch;
    use crate::compute::gpu::shader::{render, render_alone};
    use crate::features::{FeatureSet, Selection};

    /// What WebGPU promises of every adapter, and what an H100 has.
    const ADAPTERS: [Limits; 2] = [
        Limits { workgroup_bytes: 16 << 10, binding_bytes: 128 << 20 },
        Limits { workgroup_bytes: 48 << 10, binding_bytes: (2 << 30) - 4 },
    ];

    fn check(plan: &Plan, limits: Limits) {
        let recipe = plan.recipe(limits);
        assert!(recipe.most_rows() >= 1);
        recipe.dispatches.iter().for_each(|dispatch| check_shader(dispatch, &render(&recipe, dispatch), limits));
    }

    #[test]
    fn the_shaders_of_learning_are_portable_too() {
        for mut dispatch in crate::learn::gpu::all_dispatches() {
            dispatch.constants.extend([("REPEATS", 3), ("CLASSES", 12)]);
            check_shader(&dispatch, &render_alone(&dispatch), ADAPTERS[0]);
        }
    }

    fn check_shader(dispatch: &Dispatch, source: &str, limits: Limits) {
        let fail = |cause: String| panic!("{dispatch:?}: {cause}");
        let module = naga::front::wgsl::parse_str(source).unwrap_or_else(|e| fail(e.emit_to_string(source)));
        let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
        let info = info.unwrap_or_else(|e| panic!("{}: {}", dispatch.shader, e.emit_to_string(source)));
        let shared = module.global_variables.iter().filter(|(handle, variable)| {
            variable.space == naga::AddressSpace::WorkGroup && !info.get_entry_point(0)[*handle].is_empty()
        });
        let bytes =
            shared.map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16));
        assert!(bytes.sum::<u32>() as usize <= limits.workgroup_bytes, "{dispatch:?}");
        assert!(module.entry_points[0].workgroup_size[0] as usize <= MOST_THREADS, "{dispatch:?}");
        assert!(dispatch.groups <= 65_535 && dispatch.bindings.len() <= 8, "{dispatch:?}");

        let (mut hlsl, options) = (String::new(), naga::back::hlsl::Options::default());
        naga::back::hlsl::Writer::new(&mut hlsl, &options, &Default::default()).write(&module, &info, None).unwrap();
        let options = naga::back::msl::Options { lang_version: (2, 0), ..Default::default() };
        naga::back::msl::write_string(&module, &info, &options, &Default::default()).unwrap();
    }

    #[test]
    fn every_shader_is_portable_and_within_the_limits() {
        let everything = Selection::named(FeatureSet::ALL.into_iter().flat_map(FeatureSet::names)).unwrap();
        for limits in ADAPTERS {
            for samples in [120, 1021, 1024, 8000, 30_000, 360_000, 1 << 22] {
                check(&Plan::new(&everything, samples, 100.0, None, None).unwrap(), limits);
            }
            check(&Plan::new(&everything, 30_000, 500.0, Some("1:3".parse().unwrap()), None).unwrap(), limits);
        }
    }

    #[test]
    fn every_feature_has_its_shaders_alone_and_at_its_shortest() {
        for name in FeatureSet::ALL.into_iter().flat_map(FeatureSet::names) {
            let selection = Selection::named([name]).unwrap();
            let (_, shortest) = selection.most_demanding(100.0, None);
            check(&Plan::new(&selection, shortest, 100.0, None, None).unwrap(), ADAPTERS[0]);
        }
    }

    #[test]
    fn the_shaders_of_coupling_are_portable_too() {
        use crate::spectra::coupling::{Coupling, pairs};
        for (samples, band, channels) in [(1024, "0:50", 2), (6000, "0.5:30", 16), (360_000, "1:2", 200)] {
            let recipe =
                Coupling::new(samples, 100.0, band.parse().unwrap(), pairs(channels, &[]), vec![0]).recipe(ADAPTERS[0]);
            recipe
                .dispatches
                .iter()
                .for_each(|dispatch| check_shader(dispatch, &render(&recipe, dispatch), ADAPTERS[0]));
        }
    }

    #[test]
    fn the_shaders_of_spectra_are_portable_too() {
        use crate::options::Words;
        use crate::spectra::{SpectraKind, SpectraOptions};
        use crate::sweep::Analysis;
        for (&kind, (samples, segment)) in
            SpectraKind::ALL.iter().flat_map(|kind| [(kind, (6000, 256)), (kind, (30_000, 4099))])
        {
            let options =
                SpectraOptions { kind, segment: (kind != SpectraKind::Cwt).then_some(segment), ..Default::default() };
            let kernel =
                crate::spectra::analysis::SpectraAnalysis::new(&options).unwrap().kernel(samples, 100.0, &[]).unwrap();
            let recipe = kernel.on_gpu().unwrap().recipe(ADAPTERS[0]);
            assert!(recipe.most_rows() >= 1);
            recipe
                .dispatches
                .iter()
                .for_each(|dispatch| check_shader(dispatch, &render(&recipe, dispatch), ADAPTERS[0]));
        }
    }

    #[test]
    fn only_the_needed_stages_are_dispatched() {
        let plan =
            Plan::new(&Selection::named(["mean", "median", "kurtosis"]).unwrap(), 8000, 100.0, None, None).unwrap();
        let shaders: Vec<_> = plan.recipe(ADAPTERS[1]).dispatches.iter().map(|dispatch| dispatch.shader).collect();
        assert_eq!(shaders, ["sums.wgsl", "select.wgsl"]);
    }
}
