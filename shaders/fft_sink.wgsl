// What a pass of the FFT does with its result for point `index`.

#if SINK == "magnitudes"
{{ bind.sink }}: array<f32>;

fn store(index: u32, value: vec2f) {
    sink[window * SINK_STRIDE + SINK_START + transform * LENGTH + index] = length(value);
}
#elif SINK == "decorrelation"
#include "shared/record.wgsl"

fn store(index: u32, value: vec2f) {
    let lags = 2u * index + vec2u(0u, 1u);
    let forgotten = conjugate(value) < pending[window] * f32(LENGTH) * (f32(SAMPLES) - vec2f(lags));
    let lag = select(lags.y, lags.x, forgotten.x);
    // Positive floats order like their bits. Reading first spares most of the writes.
    if any(forgotten) && lag <= LAST_LAG && f32(lag) < recorded(window, FIRST_WORD) {
        atomicMin(&records[record_index(window, FIRST_WORD)], bitcast<u32>(f32(lag)));
    }
}
#elif SINK == "conjugate_products"
{{ bind.sink }}: array<vec2f>;
{{ bind.factors }}: array<vec2f>;

fn store(index: u32, value: vec2f) {
    if index < FACTORS {
        sink[(window * TRANSFORMS + transform) * FACTORS + index] = times(conjugate(value), factors[index]);
    }
}
#else
{{ bind.sink }}: array<vec2f>;

fn store(index: u32, value: vec2f) {
    sink[(window * TRANSFORMS + transform) * LENGTH + index] = value;
}
#endif
