// Describes COUNT bins of a window's spectrum. Each thread walks its own run of them twice: for the
// totals, and then for what is measured against the totals.

#include "shared/complex.wgsl"
#include "shared/record.wgsl"
#include "shared/reduce.wgsl"
#if bind.windows is defined
#include "shared/window.wgsl"
#endif

{{ bind.spectrum }}: array<vec2f>;

const RUN = (COUNT + 4u * THREADS - 1u) / (4u * THREADS) * 4u;
const SCAN_GROUPS = THREADS / 16u;

var<workgroup> run_sums: array<vec2f, THREADS>;
var<workgroup> group_sums: array<vec2f, SCAN_GROUPS>;
var<workgroup> peak_bits: atomic<u32>;
// Counted from the end, so that zero means none and the first is the greatest.
var<workgroup> peak_from_end: atomic<u32>;
var<workgroup> strong_from_end: atomic<u32>;
var<private> spectrum_start: u32;

#if TAPERED
// Bins outside the one-sided spectrum are mirror images of bins inside it.
fn mirrored(bin: u32) -> vec2f {
    let wrapped = (bin + SAMPLES) % SAMPLES;
    let value = spectrum[spectrum_start + min(wrapped, SAMPLES - wrapped)];
    return select(value, conjugate(value), wrapped >= BINS);
}

// A Hann taper mixes neighbouring bins.
fn power_within(index: u32) -> f32 {
    let value = 0.5 * mirrored(index) - 0.25 * (mirrored(index - 1u) + mirrored(index + 1u));
    return select(2.0, 1.0, index == 0u || 2u * index == SAMPLES) * dot(value, value);
}
#else
fn power_within(index: u32) -> f32 {
    let value = spectrum[spectrum_start + FIRST_BIN + index];
    return dot(value, value);
}
#endif

fn amplitude(index: u32) -> f32 {
    return select(0.0, sqrt(power_within(min(index, COUNT - 1u))), index < COUNT);
}

fn amplitudes(first: u32) -> vec4f {
    return vec4f(amplitude(first), amplitude(first + 1u), amplitude(first + 2u), amplitude(first + 3u));
}

// The amplitudes of the inner bins that stand above both neighbours, and zero for the others.
fn turning(first: u32, last: f32, here: vec4f, next: vec4f) -> vec4f {
    let inner = first + vec4u(0u, 1u, 2u, 3u) - 1u < vec4u(COUNT - 2u);
    return select(vec4f(), here, inner & (here > max(vec4f(last, here.xyz), vec4f(here.yzw, next.x))));
}

fn running(values: vec4f) -> vec4f {
    let half = values.x + values.y;
    return vec4f(values.x, half, half + values.z, half + (values.z + values.w));
}

// The sums of the threads before this one.
fn sums_before(thread: u32, own: vec2f) -> vec2f {
    run_sums[thread] = own;
    workgroupBarrier();
    var sums = vec2f();
#for i in range(15)
    sums += select(vec2f(), run_sums[thread / 16u * 16u + {{ i }}u], {{ i }}u < thread % 16u);
#endfor
    if thread % 16u == 15u {
        group_sums[thread / 16u] = sums + own;
    }
    workgroupBarrier();
#for i in range(THREADS // 16 - 1)
    sums += select(vec2f(), group_sums[{{ i }}], {{ i }}u < thread / 16u);
#endfor
    return sums;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let window = group.y;
    spectrum_start = window * BINS;
    let start = thread * RUN;
    let end = min(start + RUN, COUNT);

    var sum = vec4f();
    var power = vec4f();
    var weighted = vec4f();
    var own_peak = 0.0;
    var own_peak_index = start;
    for (var first = start; first < end; first += 4u) {
        let here = amplitudes(first);
        sum += here;
        power += here * here;
        weighted += here * vec4f(first + vec4u(0u, 1u, 2u, 3u));
#for lane in range(4)
        own_peak_index = select(own_peak_index, first + {{ lane }}u, here[{{ lane }}] > own_peak);
        own_peak = max(own_peak, here[{{ lane }}]);
#endfor
    }
    atomicMax(&peak_bits, bitcast<u32>(own_peak));
    let earlier = sums_before(thread, vec2f(across(sum), across(power)));
    let totals = total(thread, vec4f(across(sum), across(power), across(weighted), 0.0));
    let peak = bitcast<f32>(atomicLoad(&peak_bits));
    if own_peak == peak && start < COUNT {
        atomicMax(&peak_from_end, COUNT - own_peak_index);
    }

#if bind.windows is defined
    open_window(window);
    let lead = abs(level(LEVEL_DC));
#else
    let lead = 0.0;
#endif
    let amplitude_targets = vec3f({{ AMPLITUDE_SHARES | join(", ") }}) * (totals.x + lead) - lead - earlier.x;
    let power_targets = vec2f({{ POWER_SHARES | join(", ") }}) * totals.y - earlier.y;
    let middle = totals.z / max(totals.x, 1e-37);
    let per_power = 1.0 / max(totals.y, 1e-37);
    // A crossing's index is the number of bins at which the running sum is still short.
    var short_of_amplitude = vec3f();
    var short_of_power = vec2f();
    var reached = vec2f();
    var moments = vec4f();
    var harmonic = 0.0;
    var neighbour_product = 0.0;
    var turning_points = 0.0;
    var information = 0.0;
    var own_strong = 0u;
    var last = amplitude(start - 1u);
    var here = amplitudes(start);
    for (var first = start; first < end; first += 4u) {
        let next = amplitudes(first + 4u);
        let indices = first + vec4u(0u, 1u, 2u, 3u);
        let powers = reached.y + running(here * here);
        let counted = vec4f(indices < vec4u(COUNT - 1u));
#for i in range(2)
        short_of_power[{{ i }}] += dot(counted, vec4f(powers < vec4f(power_targets[{{ i }}])));
#endfor
        reached.y = powers.w;
#if not TAPERED
        let sums = reached.x + running(here);
#for i in range(3)
        short_of_amplitude[{{ i }}] += dot(counted, vec4f(sums < vec4f(amplitude_targets[{{ i }}])));
#endfor
        reached.x = sums.w;
        let offset = (vec4f(indices) - middle) * (1.0 / f32(COUNT));
        let squared = offset * offset;
        moments += vec4f(dot(here, offset), dot(here, squared), dot(here, squared * offset), dot(here, squared * squared));
        let following = vec4f(here.yzw, next.x);
        harmonic += across(following / vec4f(indices + 1u));
        neighbour_product += dot(here, following);
        let shares = here * here * per_power;
        information += dot(shares, log2(max(shares, vec4f(1e-37))));
        let turns = turning(first, last, here, next);
        turning_points += across(vec4f(turns > vec4f()));
        let strong = select(vec4u(), COUNT - indices, (turns > vec4f()) & (turns >= vec4f({{ STRONG_PEAK }} * peak)));
        own_strong = max(own_strong, max(max(strong.x, strong.y), max(strong.z, strong.w)));
#endif
        last = here.w;
        here = next;
    }
    atomicMax(&strong_from_end, own_strong);

    // The words are in the order of the fields that the host lists.
    report(thread, window, 0u, vec4f(short_of_power, 0.0, 0.0));
#if not TAPERED
    report(thread, window, 4u, vec4f(short_of_amplitude, information));
    report(thread, window, 8u, moments);
    report(thread, window, 12u, vec4f(harmonic, neighbour_product, turning_points, 0.0));
#endif
    if thread == 0u {
        put(window, 2u, totals.y);
        put(window, 3u, peak);
#if not TAPERED
        put(window, 15u, totals.x);
        put(window, 16u, middle);
        put(window, 17u, f32(COUNT - atomicLoad(&peak_from_end)));
        put(window, 18u, f32(COUNT - atomicLoad(&strong_from_end)));
        put(window, 19u, amplitude(COUNT - 1u));
#for i in range(3)
        put(window, {{ 20 + i }}u, amplitude({{ i }}u));
#endfor
#endif
    }
}
