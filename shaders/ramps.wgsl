// The power of runs of bins under a falling and a rising ramp: sub-bands and mel bands.
// LANES threads share each piece of a run.

#include "shared/record.wgsl"

{{ bind.spectrum }}: array<vec2f>;
// A piece's first bin and its end, then the bins at which its run's ramps are zero.
{{ bind.pieces }}: array<vec4u>;

var<workgroup> partial: array<vec2f, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = (group.x * THREADS + thread) / LANES;
    let piece = pieces[min(index, PIECES - 1u)];
    var sums = vec2f();
    for (var bin = piece.x + thread % LANES; bin < piece.y; bin += LANES) {
        let value = spectrum[group.y * BINS + bin];
        sums += dot(value, value) * vec2f(f32(piece.w - bin), f32(bin - piece.z));
    }
    partial[thread] = sums;
    workgroupBarrier();
    if thread % LANES == 0u && index < PIECES {
#for lane in range(1, LANES)
        sums += partial[thread + {{ lane }}u];
#endfor
        put(group.y, 2u * index, sums.x);
        put(group.y, 2u * index + 1u, sums.y);
    }
}
