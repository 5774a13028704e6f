// Products of two channels' spectra. A thread adds those of one pair and one band, over a run of frames.

#include "shared/complex.wgsl"
#include "shared/record.wgsl"

// By channel, frame and bin.
{{ bind.spectra }}: array<vec2f>;
{{ bind.pairs }}: array<vec2u>;

const BINS = BANDS * BAND_BINS;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = group.x * THREADS + thread;
    let band = item % BANDS;
    let run = item / (BANDS * PAIRS);
    if run >= RUNS {
        return;
    }
    let starts = (group.y * CHANNELS + pairs[item / BANDS % PAIRS]) * (FRAMES * BINS) + band * BAND_BINS;
    var sum = vec2f();
    for (var frame = run * RUN_FRAMES; frame < min((run + 1u) * RUN_FRAMES, FRAMES); frame++) {
        let at = starts + frame * BINS;
        var products = vec2f();
#for bin in range(BAND_BINS)
        products += times(spectra[at.x + {{ bin }}u], conjugate(spectra[at.y + {{ bin }}u]));
#endfor
        sum += products;
    }
#for part in range(PARTS)
    put(group.y, (item / BANDS * PARTS + {{ part }}u) * BANDS + band, sum[{{ part }}]);
#endfor
}
