// One window of the batch: its levels, then its conditioned samples, in quads of four.

{{ bind.windows }}: array<vec4f>;

const QUADS = (SAMPLES + 3u) / 4u;

var<private> window_start: u32;
var<private> centre: f32;
var<private> residual: f32;

fn open_window(window: u32) {
    window_start = window * (LEVEL_QUADS + QUADS);
    centre = level(LEVEL_CENTRE);
    residual = level(LEVEL_RESIDUAL);
}

fn level(index: u32) -> f32 {
    return windows[window_start + index / 4u][index % 4u];
}

fn sample(index: u32) -> f32 {
    return level(4u * LEVEL_QUADS + index);
}

// A quad outside the window gives values that mean nothing.
fn quad(q: u32) -> vec4f {
    return windows[window_start + LEVEL_QUADS + min(q, QUADS - 1u)];
}

// The samples one place later than a quad's.
fn quad_after(q: u32, here: vec4f) -> vec4f {
    return vec4f(here.yzw, quad(q + 1u).x);
}

fn positions(q: u32) -> vec4u {
    return 4u * q + vec4u(0u, 1u, 2u, 3u);
}

// Which of a quad's samples come before `end`.
fn before(q: u32, end: u32) -> vec4<bool> {
    return positions(q) < vec4u(end);
}

fn only(keep: vec4<bool>, values: vec4f) -> vec4f {
    return select(vec4f(), values, keep);
}

// Less the mean, and zero past the end.
fn centred_quad(q: u32) -> vec4f {
    return only(before(q, SAMPLES), quad(q) - centre - residual);
}

fn centred_sample(index: u32) -> f32 {
    return select(0.0, sample(min(index, SAMPLES - 1u)) - centre - residual, index < SAMPLES);
}

// Long windows are cut into slices, one to a workgroup.
fn slice_end(slice: u32) -> u32 {
    return min((slice + 1u) * SLICE_QUADS, QUADS);
}
