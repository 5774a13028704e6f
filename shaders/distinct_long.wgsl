// Counts repeated values in a hash table in storage: one dispatch fills it, the next weighs it.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/tally.wgsl"

{{ bind.table }}: array<atomic<u32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let table_start = group.y * 2u * SLOTS;
    let first = group.x * GROUP_ITEMS;
#if FILLING
    open_window(group.y);
    for (var index = first + thread; index < min(first + GROUP_ITEMS, SAMPLES); index += THREADS) {
        let key = key_of(sample(index));
        _ = insert(table_start, key, scrambled(key));
    }
#else
    var weight = vec2u();
    for (var slot = first + thread; slot < min(first + GROUP_ITEMS, SLOTS); slot += THREADS) {
        weight += weight_of(table_start, slot);
    }
    report_weight(thread, group.y, weight);
#endif
}
