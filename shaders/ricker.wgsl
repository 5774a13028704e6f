// The bank of Mexican-hat filters on a slice: sums of the squares and sizes of their outputs.
// A thread holds OUTPUT_QUADS quads of outputs in registers, and applies eight taps a step.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/reduce.wgsl"

{{ bind.taps }}: array<vec4f, TAP_QUADS>;

const TILE_QUADS = THREADS * OUTPUT_QUADS;

var<workgroup> tile: array<vec4f, TILE_QUADS + 2u * HALO_QUADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    // The taps add up to zero, so padding the centred samples with this is padding the original with zeros.
    let outside = vec4f(-level(LEVEL_DC));
    let end = slice_end(group.x);
#for filter in FILTERS
    var sums{{ loop.index0 }} = vec2f();
#endfor
    for (var first = group.x * SLICE_QUADS; first < end; first += TILE_QUADS) {
        for (var i = thread; i < TILE_QUADS + 2u * HALO_QUADS; i += THREADS) {
            // A quad before the start wraps around to far past the end.
            let q = min(first + i - HALO_QUADS, QUADS);
            tile[i] = select(outside, centred_quad(q), before(q, SAMPLES));
        }
        workgroupBarrier();
        let own = thread * OUTPUT_QUADS;
        if first + own < end {
#for filter in FILTERS
#set scale = loop.index0
            {
#for o in range(OUTPUT_QUADS)
                var out{{ o }} = vec4f();
#endfor
                for (var step = 0u; step < {{ filter.quads }}u; step += 2u) {
#for i in range(OUTPUT_QUADS + 2)
                    let in{{ i }} = tile[own + step + {{ HALO_QUADS - filter.quads // 2 + i }}u];
#endfor
#for t in range(2)
                    let taps{{ t }} = taps[step + {{ filter.first + t }}u];
#for o in range(OUTPUT_QUADS)
#set here = "in" ~ (o + t)
#set next = "in" ~ (o + t + 1)
                    out{{ o }} = fma(vec4f(taps{{ t }}.x), {{ here }}, out{{ o }});
                    out{{ o }} = fma(vec4f(taps{{ t }}.y), vec4f({{ here }}.yzw, {{ next }}.x), out{{ o }});
                    out{{ o }} = fma(vec4f(taps{{ t }}.z), vec4f({{ here }}.zw, {{ next }}.xy), out{{ o }});
                    out{{ o }} = fma(vec4f(taps{{ t }}.w), vec4f({{ here }}.w, {{ next }}.xyz), out{{ o }});
#endfor
#endfor
                }
#for o in range(OUTPUT_QUADS)
                out{{ o }} = only(before(first + own + {{ o }}u, min(4u * end, SAMPLES)), out{{ o }});
                sums{{ scale }} += vec2f(dot(out{{ o }}, out{{ o }}), across(abs(out{{ o }})));
#endfor
            }
#endfor
        }
        workgroupBarrier();
    }
#for scale in range(0, FILTERS | length, 2)
#set second = "sums" ~ (scale + 1) if scale + 1 < FILTERS | length else "vec2f()"
    report(thread, group.y, group.x * SLICE_WORDS + {{ 2 * scale }}u, vec4f(sums{{ scale }}, {{ second }}));
#endfor
}
