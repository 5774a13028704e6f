// Where a pass of the FFT reads point `index` from.

#if bind.windows is defined
#include "shared/window.wgsl"
#else
{{ bind.source }}: array<vec2f>;
#endif
#if bind.pending is defined
{{ bind.pending }}: array<f32>;
#endif

fn open_source() {
#if bind.windows is defined
    open_window(window);
#endif
}

#if SOURCE == "samples"
fn source_point(index: u32) -> vec2f {
    return vec2f(centred_sample(index), 0.0);
}
#elif SOURCE == "sample_pairs"
fn source_point(index: u32) -> vec2f {
    return vec2f(centred_sample(2u * index), centred_sample(2u * index + 1u));
}
#elif SOURCE == "frame_pairs"
{{ bind.taper }}: array<vec2f>;

fn source_point(index: u32) -> vec2f {
    let first = transform * {{ "CHIRP_POINTS" if bind.chirp is defined else "LENGTH" }} + 2u * index;
    return vec2f(centred_sample(first), centred_sample(first + 1u)) * taper[index];
}
#elif SOURCE == "segments"
{{ bind.taper }}: array<f32>;
{{ bind.means }}: array<vec2f>;

fn source_point(index: u32) -> vec2f {
    let at = 2u * transform * HOP + index;
    let both = vec2f(centred_sample(at), centred_sample(at + HOP)) - means[window * TRANSFORMS + transform];
    return vec2f(both.x, select(0.0, both.y, 2u * transform + 1u < SEGMENTS)) * taper[index];
}
#elif SOURCE == "blocks"
// An index before the window wraps around to beyond it, where the samples are zero too.
fn source_point(index: u32) -> vec2f {
    return vec2f(centred_sample(transform * HOP + index - LEAD), 0.0);
}
#elif SOURCE == "bands"
// Padded with zeros to LENGTH for each band.
{{ bind.weights }}: array<vec2f>;
{{ bind.centres }}: array<u32>;

fn source_point(index: u32) -> vec2f {
    let band = transform % BANDS;
    let bin = (index + centres[band]) % LENGTH;
    let start = (window * (TRANSFORMS / BANDS) + transform / BANDS) * BINS;
    return times(conjugate(source[start + bin]), weights[band * LENGTH + bin]);
}
#elif SOURCE == "emphasised_pairs"
fn emphasised(index: u32) -> f32 {
    let last = centred_sample(index - 1u);
    return select(0.0, (centred_sample(index) - last) + {{ KEPT_BY_EMPHASIS }} * last, index < SAMPLES);
}

fn source_point(index: u32) -> vec2f {
    return vec2f(emphasised(2u * index), emphasised(2u * index + 1u));
}
#elif SOURCE == "morlet"
// Padded with zeros to LENGTH for each wavelet.
{{ bind.weights }}: array<f32>;

fn source_point(index: u32) -> vec2f {
    var bin = index;
#for first in FIRST_BINS
    bin += select(0u, {{ first }}u, transform == {{ loop.index0 }}u);
#endfor
    return source[window * BINS + min(bin, BINS - 1u)] * weights[transform * LENGTH + index];
}
#elif SOURCE == "power"
{{ bind.roots }}: array<vec2f>;

// From the transform of samples packed in pairs, to the points whose transform is the lag sums:
// times LENGTH, packed in pairs and conjugated.
fn source_point(index: u32) -> vec2f {
    let here = source[window * LENGTH + index];
    let mirror = source[window * LENGTH + (LENGTH - index) % LENGTH];
    let root = roots[index];
    let low = untangled(here, mirror, root);
    let high = untangled(mirror, here, -conjugate(root));
    return 0.5 * (vec2f(dot(low, low) + dot(high, high), 0.0) + times_minus_i(root) * (dot(low, low) - dot(high, high)));
}
#else
fn source_point(index: u32) -> vec2f {
    return source[(window * TRANSFORMS + transform) * LENGTH + index];
}
#endif

#if bind.chirp is defined
{{ bind.chirp }}: array<vec2f>;

fn load(index: u32) -> vec2f {
    if index >= CHIRP_POINTS {
        return vec2f();
    }
    return times(source_point(index), chirp[index]);
}
#else
fn load(index: u32) -> vec2f {
    return source_point(index);
}
#endif
