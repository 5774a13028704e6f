// The wanted bins of each frame of a real signal, from the transform of its samples in pairs. A bin to a thread.

#include "shared/complex.wgsl"

{{ bind.source }}: array<vec2f>;
{{ bind.roots }}: array<vec2f>;
{{ bind.spectra }}: array<vec2f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = group.x * THREADS + thread;
    if item >= FRAMES * BINS {
        return;
    }
    let start = (group.y * FRAMES + item / BINS) * POINTS;
    let bin = FIRST_BIN + item % BINS;
    let value = untangled(source[start + bin % POINTS], source[start + (POINTS - bin) % POINTS], roots[bin]);
    spectra[group.y * FRAMES * BINS + item] = value;
}
