// The short-time transform as a matrix product. A thread takes four bins of one frame; for long
// frames, one of PARTS shares of the sum. A workgroup takes up to GROUP_FRAMES frames, SLOTS at a time.

#include "shared/window.wgsl"
#include "shared/record.wgsl"

// For each pair of mirrored samples: eight quads of real weights, then eight of imaginary ones.
{{ bind.rows }}: array<vec4f>;

const SLOTS = THREADS / (8u * PARTS);

var<workgroup> exchange: array<vec4f, THREADS>;
// The amplitudes of the frames in hand and of the one before them, as a ring.
var<workgroup> amplitudes: array<array<vec4f, 9>, SLOTS + 1u>;

// The sum of `count` values, `stride` threads apart, from this thread's on.
#macro gather(value, count, stride, condition)
    exchange[thread] = {{ value }};
    workgroupBarrier();
    if {{ condition }} {
#for i in range(1, count)
        {{ value }} += exchange[thread + {{ i * stride }}u];
#endfor
    }
    workgroupBarrier();
#endmacro

// The cosine between a frame's amplitudes and those before, and 1; zeros if either is silent.
fn likeness(frame: u32) -> vec2f {
    var products = vec3f();
#for i in range(8)
    {
        let here = amplitudes[frame % (SLOTS + 1u)][{{ i }}];
        let last = amplitudes[(frame - 1u) % (SLOTS + 1u)][{{ i }}];
        products += vec3f(dot(here, last), dot(here, here), dot(last, last));
    }
#endfor
    let norms = sqrt(products.y) * sqrt(products.z);
    return select(vec2f(), vec2f(products.x / max(norms, 1e-37), 1.0), norms > 0.0);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    let bins = thread % 8u;
    let part = thread / 8u % PARTS;
    let first = group.x * GROUP_FRAMES;
    let end = min(first + GROUP_FRAMES, FRAMES);
    // The frame before the first is needed only for its likeness to the first.
    let start = {{ "max(first, 1u) - 1u" if LIKENESS else "first" }};
    var power = vec4f();
    var likenesses = vec4f();
    for (var base = start; base < end; base += SLOTS) {
        let frame = base + thread / (8u * PARTS);
        var real = vec4f();
        var imaginary = vec4f();
        if frame < end {
            let origin = sample(frame * HOP);
            for (var row = part; row < LENGTH / 2u; row += PARTS) {
                let front = sample(frame * HOP + row + 1u);
                let back = sample(frame * HOP + LENGTH - row - 1u);
                real += ((front - origin) + (back - origin)) * rows[16u * row + bins];
                imaginary += (front - back) * rows[16u * row + 8u + bins];
            }
        }
#if PARTS > 1
        {{ gather("real", PARTS, 8, "part == 0u") }}
        {{ gather("imaginary", PARTS, 8, "part == 0u") }}
#endif
        let squares = real * real + imaginary * imaginary;
        power += select(vec4f(), squares, frame >= first);
#if LIKENESS
        if part == 0u {
            amplitudes[frame % (SLOTS + 1u)][bins] = sqrt(squares);
        }
        workgroupBarrier();
        if thread < SLOTS && base + thread > start && base + thread < end {
            likenesses += vec4f(likeness(base + thread), 0.0, 0.0);
        }
        workgroupBarrier();
#endif
    }
    {{ gather("power", THREADS // (8 * PARTS), 8 * PARTS, "thread < 8u") }}
    if thread < 8u {
#for i in range(4)
        put(group.y, group.x * GROUP_WORDS + 4u * thread + {{ i }}u, power[{{ i }}]);
#endfor
    }
#if LIKENESS
    {{ gather("likenesses", THREADS // (8 * PARTS), 1, "thread == 0u") }}
    if thread == 0u {
        put(group.y, group.x * GROUP_WORDS + 32u, likenesses.x);
        put(group.y, group.x * GROUP_WORDS + 33u, likenesses.y);
    }
#endif
}
