// A hash table of SLOTS pairs in `table`: a key, zero while empty, and its copies beyond the first.
// Races decide which slot a key gets, so the result is summed in integers, where order does not matter.

// No sample is the NaN with every bit set, so no key is zero.
fn key_of(value: f32) -> u32 {
    return ~bitcast<u32>(value);
}

// One to one.
fn scrambled(key: u32) -> u32 {
    var bits = key * 0x9e3779b1u;
    bits = (bits ^ (bits >> 15u)) * 0x85ebca6bu;
    return bits ^ (bits >> 13u);
}

// False if the table is too full.
fn insert(table_start: u32, key: u32, hash: u32) -> bool {
    var slot = hash % SLOTS;
    for (var probes = 0u; probes < MOST_PROBES; probes++) {
        let claim = atomicCompareExchangeWeak(&table[table_start + 2u * slot], 0u, key);
        if claim.exchanged {
            return true;
        }
        if claim.old_value == key {
            atomicAdd(&table[table_start + 2u * slot + 1u], 1u);
            return true;
        }
        // A weak exchange may fail on an empty slot, which is then tried again.
        if claim.old_value != 0u {
            slot = select(slot + 1u, 0u, slot + 1u == SLOTS);
        }
    }
    return false;
}

// k log2 k for a slot's key, as whole units and fractions.
fn weight_of(table_start: u32, slot: u32) -> vec2u {
    let more = atomicLoad(&table[table_start + 2u * slot + 1u]);
    if more == 0u {
        return vec2u();
    }
    let weight = f32(more + 1u) * log2(f32(more + 1u));
    return vec2u(u32(weight), u32(fract(weight) * f32(FRACTIONS) + 0.5));
}

var<workgroup> weight_sum: array<atomic<u32>, 2>;

fn report_weight(thread: u32, window: u32, weight: vec2u) {
    if weight.x > 0u {
        atomicAdd(&weight_sum[0], weight.x);
        atomicAdd(&weight_sum[1], weight.y);
    }
    workgroupBarrier();
    if thread == 0u {
        let fractions = atomicLoad(&weight_sum[1]);
        atomicAdd(&records[record_index(window, FIRST_WORD)], atomicLoad(&weight_sum[0]) + fractions / FRACTIONS);
        atomicAdd(&records[record_index(window, FIRST_WORD + 1u)], fractions % FRACTIONS);
    }
}
