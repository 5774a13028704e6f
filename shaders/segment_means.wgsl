// The means of two neighbouring segments of a window. A workgroup for each such pair.

#include "shared/window.wgsl"
#include "shared/reduce.wgsl"

{{ bind.means }}: array<vec2f>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    let first = 2u * group.x * HOP;
    var sums = vec4f();
    for (var at = thread; at < SEGMENT; at += 2u * THREADS) {
        let next = at + THREADS;
        let here = vec2f(centred_sample(first + at), centred_sample(first + HOP + at));
        let further = vec2f(centred_sample(first + next), centred_sample(first + HOP + next));
        sums += vec4f(here, select(vec2f(), further, next < SEGMENT));
    }
    let totals = total(thread, sums);
    if thread == 0u {
        means[group.y * ((SEGMENTS + 1u) / 2u) + group.x] = (totals.xy + totals.zw) / f32(SEGMENT);
    }
}
