// Adds the magnitudes of one octave's wavelet transforms over each frame. A thread takes a run of a frame's samples
// at one scale, and interpolates each between the envelope's points, which lie STEP samples apart.

#include "shared/record.wgsl"

// By block, scale and point.
{{ bind.source }}: array<vec2f>;
// The first sample of each frame, and the end of the last.
{{ bind.starts }}: array<u32>;
#if STEP > 1
// By tap, and then by the sample's place between two points.
{{ bind.taps }}: array<f32>;
#endif

const KEPT = POINTS - 2u * MARGIN;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = group.x * THREADS + thread;
    if item >= RUNS * SCALES * FRAMES {
        return;
    }
    let frame = item % FRAMES;
    let scale = item / FRAMES % SCALES;
    let first = starts[frame] + item / (FRAMES * SCALES) * RUN_LENGTH;
    let end = min(first + RUN_LENGTH, starts[frame + 1u]);
    var sum = 0.0;
    for (var at = first; at < end; at++) {
        let point = at / STEP;
        let before = ((group.y * BLOCKS + point / KEPT) * SCALES + scale) * POINTS + MARGIN + point % KEPT;
#if STEP > 1
        var value = vec2f();
#for tap in range(TAPS)
        value += source[before + {{ tap + 1 }}u - TAPS / 2u] * taps[{{ tap }}u * STEP + at % STEP];
#endfor
        sum += length(value);
#else
        sum += length(source[before]);
#endif
    }
    put(group.y, item, sum);
}
