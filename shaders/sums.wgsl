// Moments of a slice, and sums over its steps.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/reduce.wgsl"

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    let zero = level(LEVEL_ZERO);
    let width = level(LEVEL_UNIT_STEP);
#for name in SUMS
    var {{ name }} = vec4f();
#endfor
    for (var q = group.x * SLICE_QUADS + thread; q < slice_end(group.x); q += THREADS) {
        let here = quad(q);
        let next = quad_after(q, here);
        let paired = before(q, SAMPLES - 1u);
        let rise = only(paired, next - here);
#if "square" in SUMS
        let y = centred_quad(q);
        let y2 = y * y;
        let half_samples_past_middle = vec4f(2 * vec4i(positions(q)) - i32(SAMPLES - 1u));
        square += y2;
        cube += y2 * y;
        fourth += y2 * y2;
        absolute += abs(y);
        trend += half_samples_past_middle * y;
        energy_trend += half_samples_past_middle * y2;
#endif
#if "absolute_steps" in SUMS
        absolute_steps += abs(rise);
#endif
#if "area" in SUMS
        // The hypotenuse less the width: the longer side plus a correction, so that nothing cancels.
        let longer = max(abs(rise), vec4f(width));
        let shorter = min(abs(rise), vec4f(width));
        path_correction += shorter * shorter / (sqrt(rise * rise + width * width) + longer);
        // Five sums go back, since one f32 is too coarse for this column.
#for lane in range(4)
        excess_path{{ lane }}.x += longer[{{ lane }}] - width;
#endfor
        area += only(paired, abs(here + next - 2.0 * zero));
#endif
    }
#include "shared/report_sums.wgsl"
}
