// Looks for the decorrelation lag among the lag sums, a lag to a thread. Where it is not there,
// `pending` gets the least that one pair of samples must contribute, and two FFTs take over.

#include "shared/record.wgsl"

{{ bind.pending }}: array<f32>;

var<workgroup> sums: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sum = 0.0;
    for (var slice = 0u; slice < SLICES; slice++) {
        sum += recorded(group.y, LAGS_WORD + slice * THREADS + thread);
    }
    sums[thread] = sum;
    workgroupBarrier();
    if thread == 0u {
        let per_pair = sums[0] * (0.36787944 / f32(SAMPLES));
        var found = SAMPLES;
        for (var lag = min(THREADS - 1u, LAST_LAG); lag > 0u; lag--) {
            found = select(found, lag, sums[lag] < per_pair * f32(SAMPLES - lag));
        }
        put(group.y, 0u, f32(found));
        pending[group.y] = select(0.0, per_pair, found == SAMPLES);
    }
}
