// The nearest references in each trial. A workgroup has one query, and shares its distances to a tile of references.
// Each invocation has one trial, and changes one term of those.

struct Sizes { width: u32, first_reference: u32, references: u32, first_query: u32 }

{{ bind.sizes }}: Sizes;
// By tile, feature and row.
{{ bind.references }}: array<f32>;
// By row and feature.
{{ bind.queries }}: array<f32>;
// By row and repeat.
{{ bind.donors }}: array<u32>;
# include "learning/shortlist.wgsl"

var<workgroup> wholes: array<f32, TILE>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let query = sizes.first_query + group.y;
    let trial = group.x * THREADS + thread;
    let has_trial = trial < sizes.width * REPEATS;
    let list = group.y * sizes.width * REPEATS + trial;
    let changed = min(trial / REPEATS, sizes.width - 1u);
    let own = queries[query * sizes.width + changed];
    let donated = queries[donors[query * REPEATS + trial % REPEATS] * sizes.width + changed];
    if has_trial && sizes.first_reference > 0u {
        resume(list);
    }
    for (var first = 0u; first < sizes.references; first += TILE) {
        var whole = 0.0;
        for (var feature = 0u; feature < sizes.width; feature++) {
            let difference = references[first * sizes.width + feature * TILE + thread] - queries[query * sizes.width + feature];
            whole += difference * difference;
        }
        workgroupBarrier();
        wholes[thread] = whole;
        workgroupBarrier();
        if has_trial {
            for (var row = 0u; row < TILE; row++) {
                let value = references[first * sizes.width + changed * TILE + row];
                let rest = wholes[row] - (value - own) * (value - own);
                offer(rest + (value - donated) * (value - donated), sizes.first_reference + first + row);
            }
        }
    }
    if has_trial {
        suspend(list);
    }
}
