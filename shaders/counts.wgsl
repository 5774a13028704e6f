// Crossings, turning points, peaks and the histogram of a slice. Counts this small are exact in f32.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/reduce.wgsl"

#if "peaks" in SUMS
#set REACH = (NEIGHBOURHOOD + 3) // 4
// The highest sample in the neighbourhood of each of a quad's.
fn highest_neighbours(q: u32) -> vec4f {
#for i in range(2 * REACH + 1)
    let near{{ i }} = quad(q + {{ i }}u - {{ REACH }}u);
#endfor
    var highest = vec4f(-3e38);
#for lane in range(4)
#for at in range(4 * REACH + lane - NEIGHBOURHOOD, 4 * REACH + lane + NEIGHBOURHOOD + 1) if at != 4 * REACH + lane
    highest[{{ lane }}] = max(highest[{{ lane }}], near{{ at // 4 }}[{{ at % 4 }}]);
#endfor
#endfor
    return highest;
}
#endif

// One for each of a quad's samples that has `margin` others on both sides.
fn inner(q: u32, margin: u32) -> vec4f {
    return only(!before(q, margin), vec4f(before(q, SAMPLES - margin)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    let zero = vec4f(level(LEVEL_ZERO));
    let above_mean = vec4f(level(LEVEL_ABOVE_MEAN));
#for i in range(INNER_EDGES)
    let edge{{ i }} = vec4f(level(LEVEL_EDGES + {{ i }}u));
#endfor
#for name in SUMS
    var {{ name }} = vec4f();
#endfor
    for (var q = group.x * SLICE_QUADS + thread; q < slice_end(group.x); q += THREADS) {
        let here = quad(q);
        let next = quad_after(q, here);
#if "zero_crossings" in SUMS
        let paired = vec4f(before(q, SAMPLES - 1u));
        zero_crossings += only(((here > zero) != (next > zero)) | ((here < zero) != (next < zero)), paired);
        mean_crossings += only((here >= above_mean) != (next >= above_mean), paired);
#endif
#if "maxima" in SUMS
        let last = vec4f(quad(q - 1u).w, here.xyz);
        maxima += only(here > max(last, next), inner(q, 1u));
        minima += only(here < min(last, next), inner(q, 1u));
#endif
#if "peaks" in SUMS
        peaks += only(here > highest_neighbours(q), inner(q, NEIGHBOURHOOD));
#endif
#if "at_least0" in SUMS
        let inside = vec4f(before(q, SAMPLES));
#for i in range(INNER_EDGES)
        at_least{{ i }}.x += across(only(here >= edge{{ i }}, inside));
#endfor
#endif
    }
#include "shared/report_sums.wgsl"
}
