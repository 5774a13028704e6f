// The mean and variance of each Morlet envelope, one to a workgroup.

#include "shared/record.wgsl"
#include "shared/reduce.wgsl"

{{ bind.magnitudes }}: array<f32>;
// Where each envelope starts, and how many points it has.
{{ bind.envelopes }}: array<vec2u>;

// Four magnitudes less `mean`, and zero past the end.
fn deviations(envelope: vec2u, first: u32, mean: f32) -> vec4f {
    let points = first + THREADS * vec4u(0u, 1u, 2u, 3u);
    let at = envelope.x + min(points, vec4u(envelope.y - 1u));
    let values = vec4f(magnitudes[at.x], magnitudes[at.y], magnitudes[at.z], magnitudes[at.w]);
    return select(vec4f(), values - mean, points < vec4u(envelope.y));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let envelope = envelopes[group.x] + vec2u(group.y * STRIDE, 0u);
    var sums = vec4f();
    for (var first = thread; first < envelope.y; first += 4u * THREADS) {
        sums += deviations(envelope, first, 0.0);
    }
    let mean = across(total(thread, sums)) / f32(envelope.y);
    var squares = vec4f();
    for (var first = thread; first < envelope.y; first += 4u * THREADS) {
        let values = deviations(envelope, first, mean);
        squares += values * values;
    }
    fold(thread, squares);
    if thread == 0u {
        put(group.y, 2u * group.x, mean);
        put(group.y, 2u * group.x + 1u, across(folded_total()) / f32(envelope.y));
    }
}
