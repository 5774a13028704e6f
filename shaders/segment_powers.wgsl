// The one-sided power spectra of segments, two of which were transformed as one complex signal.
// A thread gives one power, adds those of a run of segments, or adds a run of the bins of a mel filter.

#include "shared/complex.wgsl"
#include "shared/record.wgsl"

{{ bind.source }}: array<vec2f>;
{{ bind.sides }}: array<f32>;
#if bind.filters is defined
// The first bin of each, its number of bins, and where its weights start.
{{ bind.filters }}: array<vec4u>;
{{ bind.weights }}: array<f32>;
#endif

// `bin` counts from the first that is wanted.
fn power(window: u32, segment: u32, bin: u32) -> f32 {
    let start = (window * ((SEGMENTS + 1u) / 2u) + segment / 2u) * SEGMENT;
    let mirror = conjugate(source[start + (SEGMENT - FIRST_BIN - bin) % SEGMENT]);
    let twice = source[start + FIRST_BIN + bin] + select(-mirror, mirror, segment % 2u == 0u);
    return 0.25 * sides[bin] * dot(twice, twice);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = group.x * THREADS + thread;
    if item >= RUNS * FIELDS {
        return;
    }
    let first = item / FIELDS * RUN_LENGTH;
    var sum = 0.0;
#if AVERAGED
    for (var segment = first; segment < min(first + RUN_LENGTH, SEGMENTS); segment++) {
        sum += power(group.y, segment, item % WIDTH);
    }
#elif bind.filters is defined
    let own = filters[item % WIDTH];
    for (var at = first; at < min(first + RUN_LENGTH, own.y); at++) {
        sum += weights[own.z + at] * power(group.y, item % FIELDS / WIDTH, own.x + at);
    }
#else
    sum = power(group.y, item / WIDTH, item % WIDTH);
#endif
    put(group.y, item, sum);
}
