// Exact order statistics by radix selection: four passes, each settling eight bits of every rank.
//
// A window of one slice does all passes in one dispatch. A longer one takes a dispatch per pass,
// which adds its slices' counts in `tallies`, and a fifth to read the result.

#include "shared/window.wgsl"
#include "shared/record.wgsl"

const LANES = 16u;
// A gap after each lane's 16 digits keeps lanes out of each other's memory banks.
const BINS = LANES * 17u;
const NONE = 0xffffffffu;

#if SLICES > 1
{{ bind.tallies }}: array<atomic<u32>>;
#endif

var<workgroup> histograms: array<atomic<u32>, RANKS * BINS>;
var<workgroup> lane_totals: array<u32, RANKS * LANES>;
// For each rank: the bits settled so far, and its rank among the keys that start with them.
var<workgroup> prefixes: array<u32, RANKS>;
var<workgroup> remaining: array<u32, RANKS>;

// Unsigned integers in the order of the floats.
fn ordered(values: vec4f) -> vec4u {
    let bits = bitcast<vec4u>(values);
    return bits ^ (bitcast<vec4u>(bitcast<vec4i>(bits) >> vec4u(31u)) | vec4u(0x80000000u));
}

fn unordered(key: u32) -> f32 {
    return bitcast<f32>(select(~key, key ^ 0x80000000u, key >= 0x80000000u));
}

// Ranks of one series that agree so far share the histogram of the last of them.
fn histogram_of(rank: u32) -> u32 {
    var histogram = rank;
#for series in SERIES
    if rank - {{ series.first }}u < {{ series.ranks | length }}u {
#for r in range(series.first, series.first + series.ranks | length)
        histogram = select(histogram, {{ r }}u, prefixes[{{ r }}] == prefixes[rank]);
#endfor
    }
#endfor
    return histogram;
}

fn count_digits(thread: u32, window: u32, slice: u32, round: u32) {
    let shift = 24u - 8u * round;
    let settled = vec4u(0xffffff00u << shift);
#for r in range(RANKS)
    let prefix{{ r }} = vec4u(prefixes[{{ r }}]);
#endfor
#if MIDDLE_WORDS
    let below = recorded(window, {{ MIDDLE_WORDS[0] }}u);
    let above = recorded(window, {{ MIDDLE_WORDS[1] }}u);
#endif
    for (var q = slice * SLICE_QUADS + thread; q < slice_end(slice); q += THREADS) {
        let here = quad(q);
#for series in SERIES
        {
#if series.name == "samples"
            let keys = ordered(here);
#elif series.name == "deviations"
            let keys = ordered(abs(max(here - above, below - here)));
#elif series.name == "steps"
            let keys = ordered(quad_after(q, here) - here);
#else
            let keys = ordered(abs(quad_after(q, here) - here));
#endif
            var starts = vec4u(NONE);
#for r in range(series.first, series.first + series.ranks | length)
            starts = select(starts, vec4u({{ r }}u * BINS), (keys & settled) == prefix{{ r }});
#endfor
            starts = select(vec4u(NONE), starts, before(q, {{ series.length }}u));
            let digits = (keys >> vec4u(shift)) & vec4u(255u);
#for lane in range(4)
            if starts[{{ lane }}] != NONE {
                atomicAdd(&histograms[starts[{{ lane }}] + digits[{{ lane }}] + digits[{{ lane }}] / 16u], 1u);
            }
#endfor
        }
#endfor
    }
}

// Sixteen threads to a rank find the digit that holds it.
fn settle_digit(thread: u32, round: u32) {
    let rank = min(thread / LANES, RANKS - 1u);
    let lane = thread % LANES;
    let working = thread < RANKS * LANES;
    let first_bin = histogram_of(rank) * BINS + lane * 17u;
    let wanted = remaining[rank];
    var own = 0u;
    if working {
#for i in range(16)
        own += atomicLoad(&histograms[first_bin + {{ i }}u]);
#endfor
        lane_totals[thread] = own;
    }
    workgroupBarrier();
    if working {
        var passed = 0u;
#for i in range(15)
        passed += select(0u, lane_totals[rank * LANES + {{ i }}u], {{ i }}u < lane);
#endfor
        if passed <= wanted && wanted < passed + own {
            var digit = 16u * lane;
            var reached = passed;
#for i in range(15)
            reached += atomicLoad(&histograms[first_bin + {{ i }}u]);
            digit += u32(reached <= wanted);
            passed = select(passed, reached, reached <= wanted);
#endfor
            prefixes[rank] |= digit << (24u - 8u * round);
            remaining[rank] = wanted - passed;
        }
    }
    workgroupBarrier();
}

fn clear_histograms(thread: u32) {
    for (var bin = thread; bin < RANKS * BINS; bin += THREADS) {
        atomicStore(&histograms[bin], 0u);
    }
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    open_window(group.y);
    if thread == 0u {
#for series in SERIES
#for rank in series.ranks
        prefixes[{{ series.first + loop.index0 }}] = 0u;
        remaining[{{ series.first + loop.index0 }}] = {{ rank }}u;
#endfor
#endfor
    }
    for (var round = 0u; round < ROUNDS_DONE; round++) {
#if SLICES > 1
        for (var bin = thread; bin < RANKS * BINS; bin += THREADS) {
            atomicStore(&histograms[bin], atomicLoad(&tallies[(group.y * 4u + round) * RANKS * BINS + bin]));
        }
#else
        clear_histograms(thread);
        count_digits(thread, group.y, 0u, round);
#endif
        workgroupBarrier();
        settle_digit(thread, round);
    }
#if ROUNDS_DONE < 4
    clear_histograms(thread);
    count_digits(thread, group.y, group.x, ROUNDS_DONE);
    workgroupBarrier();
    for (var bin = thread; bin < RANKS * BINS; bin += THREADS) {
        let count = atomicLoad(&histograms[bin]);
        if count > 0u {
            atomicAdd(&tallies[(group.y * 4u + ROUNDS_DONE) * RANKS * BINS + bin], count);
        }
    }
#else
    if thread < RANKS {
        put(group.y, thread, unordered(prefixes[thread]));
    }
#endif
}
