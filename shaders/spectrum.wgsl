// The one-sided spectrum of a real signal from its complex transform of POINTS points, a bin to a thread.

#include "shared/complex.wgsl"

{{ bind.source }}: array<vec2f>;
{{ bind.spectrum }}: array<vec2f>;
#if bind.roots is defined
{{ bind.roots }}: array<vec2f>;
#endif
#if bind.spectrum_of_ones is defined
#include "shared/window.wgsl"
{{ bind.spectrum_of_ones }}: array<vec2f>;
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let bin = group.x * THREADS + thread;
    if bin >= BINS {
        return;
    }
    let start = group.y * POINTS;
#if bind.roots is defined
    let value = untangled(source[start + bin % POINTS], source[start + (POINTS - bin) % POINTS], roots[bin]);
#else
    let value = source[start + bin];
#endif
#if bind.spectrum_of_ones is defined
    open_window(group.y);
    spectrum[group.y * BINS + bin] = value + level(LEVEL_DC) * spectrum_of_ones[bin];
#else
    spectrum[group.y * BINS + bin] = select(value * (1.0 / f32(SAMPLES)), vec2f(), bin == 0u);
#endif
}
