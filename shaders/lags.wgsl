// A slice's share of the sums of y[i] y[i + lag], for the first SLICE_WORDS lags.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/reduce.wgsl"

#set GROUPS = SLICE_WORDS // 4
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
#for g in range(GROUPS)
    var lags{{ g }} = vec4f();
#endfor
    for (var q = group.x * SLICE_QUADS + thread; q < slice_end(group.x); q += THREADS) {
#for g in range(GROUPS + 1)
        let y{{ g }} = centred_quad(q + {{ g }}u);
#endfor
#for g in range(GROUPS)
        lags{{ g }} += y0.x * y{{ g }}
            + y0.y * vec4f(y{{ g }}.yzw, y{{ g + 1 }}.x)
            + y0.z * vec4f(y{{ g }}.zw, y{{ g + 1 }}.xy)
            + y0.w * vec4f(y{{ g }}.w, y{{ g + 1 }}.xyz);
#endfor
    }
#for g in range(GROUPS)
    report(thread, group.y, group.x * SLICE_WORDS + {{ 4 * g }}u, lags{{ g }});
#endfor
}
