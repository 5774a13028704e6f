// Counts repeated values within one workgroup's memory.
//
// Two bitmaps first find the samples whose hash occurs twice; no other can be a repeat. Those go
// into a hash table that takes the first bitmap's place, a partition at a time.

#include "shared/window.wgsl"
#include "shared/record.wgsl"
#include "shared/tally.wgsl"

const WORDS = 2u * SLOTS;

var<workgroup> table: array<atomic<u32>, WORDS>;
var<workgroup> seen_twice: array<atomic<u32>, WORDS>;
var<workgroup> marked: atomic<u32>;
var<workgroup> overflows: atomic<u32>;
var<workgroup> agreed: u32;

fn word_of(hash: u32) -> u32 {
    return ((hash >> 16u) * WORDS) >> 16u;
}

fn bit_of(hash: u32) -> u32 {
    return 1u << (hash & 31u);
}

fn mark(value: f32) {
    let hash = scrambled(key_of(value));
    if (atomicOr(&table[word_of(hash)], bit_of(hash)) & bit_of(hash)) != 0u {
        atomicOr(&seen_twice[word_of(hash)], bit_of(hash));
    }
}

fn tally(value: f32, part: u32, parts: u32) {
    let hash = scrambled(key_of(value));
    if (atomicLoad(&seen_twice[word_of(hash)]) & bit_of(hash)) != 0u && hash % parts == part {
        if !insert(0u, key_of(value), scrambled(hash)) {
            atomicStore(&overflows, parts);
        }
    }
}

#macro each_sample(call)
    for (var q = thread; q < QUADS; q += THREADS) {
        let values = quad(q);
#for lane in range(4)
        if 4u * q + {{ lane }}u < SAMPLES {
            let value = values[{{ lane }}];
            {{ call }};
        }
#endfor
    }
#endmacro

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    {{ each_sample("mark(value)") }}
    workgroupBarrier();
    var bits = 0u;
    for (var word = thread; word < WORDS; word += THREADS) {
        bits += countOneBits(atomicLoad(&seen_twice[word]));
    }
    atomicAdd(&marked, bits);
    workgroupBarrier();
    if thread == 0u {
        agreed = (3u * atomicLoad(&marked) + SLOTS - 1u) / SLOTS;
    }
    var parts = workgroupUniformLoad(&agreed);

    var weight = vec2u();
    var part = 0u;
    while part < parts {
        for (var word = thread; word < WORDS; word += THREADS) {
            atomicStore(&table[word], 0u);
        }
        workgroupBarrier();
        {{ each_sample("tally(value, part, parts)") }}
        workgroupBarrier();
        for (var slot = thread; slot < SLOTS; slot += THREADS) {
            weight += weight_of(0u, slot);
        }
        if thread == 0u {
            agreed = atomicLoad(&overflows);
        }
        part++;
        if workgroupUniformLoad(&agreed) == parts {
            weight = vec2u();
            part = 0u;
            parts *= 2u;
        }
    }
    report_weight(thread, group.y, weight);
}
