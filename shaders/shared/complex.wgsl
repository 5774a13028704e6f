fn times(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn conjugate(z: vec2f) -> vec2f {
    return vec2f(z.x, -z.y);
}

fn times_minus_i(z: vec2f) -> vec2f {
    return vec2f(z.y, -z.x);
}

// Bin k of a real signal's transform, from bins k and half - k of its samples packed in pairs.
fn untangled(here: vec2f, mirror: vec2f, root: vec2f) -> vec2f {
    return 0.5 * (here + conjugate(mirror) + times(root, times_minus_i(here - conjugate(mirror))));
}
