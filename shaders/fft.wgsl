// One pass of a Stockham FFT of LENGTH points, with a radix of up to a few thousand.
//
// The points form RADIX rows. A workgroup takes COLUMNS adjacent columns and transforms each in its
// own memory, in STEPS of small radices. DONE is the product of the earlier passes' radices.

#include "shared/complex.wgsl"
#include "fft_source.wgsl"
#include "fft_sink.wgsl"

// First the pass's own, as [row][column % DONE], then each step's.
{{ bind.twiddles }}: array<vec2f>;

const ALL_COLUMNS = LENGTH / RADIX;
const TILES = (ALL_COLUMNS + COLUMNS - 1u) / COLUMNS;

var<workgroup> tile: array<vec2f, TILE_POINTS>;
var<private> window: u32;
// Which of the window's transforms of this length.
var<private> transform: u32;

// The gaps keep threads out of each other's memory banks.
fn place(row: u32, column: u32) -> u32 {
    return {{ "row + row / 16u" if COLUMNS == 1 else "row * (COLUMNS + 1u) + column" }};
}

fn fetch(row: u32, column: u32) -> vec2f {
    let value = load(row * ALL_COLUMNS + column);
    return {{ "value" if DONE == 1 else "times(value, twiddles[row * DONE + column % DONE])" }};
}

fn deliver(row: u32, column: u32, value: vec2f) {
    store((column / DONE * RADIX + row) * DONE + column % DONE, value);
}

{{ BUTTERFLIES }}

// In a first pass, a column's results are adjacent: they go through the tile to be written in order.
#set TRANSPOSE = DONE == 1 and COLUMNS > 1
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    window = group.y;
    transform = group.x / TILES;
#if bind.pending is defined
    if pending[group.y] == 0.0 {
        return;
    }
#endif
    open_source();
    let first_column = group.x % TILES * COLUMNS;
    let column = thread % COLUMNS;
    let in_use = first_column + column < ALL_COLUMNS;
#for step in STEPS
#set is_first = loop.first
#set leaves = loop.last and not TRANSPOSE
#set butterflies = RADIX // step.radix
#set rounds = (butterflies * COLUMNS + THREADS - 1) // THREADS
    {
#for round in range(rounds)
        let j{{ round }} = (thread + {{ round }}u * THREADS) / COLUMNS;
        var v{{ round }}: array<vec2f, {{ step.radix }}>;
        if in_use && j{{ round }} < {{ butterflies }}u {
#for i in range(step.radix)
#set row = "j" ~ round ~ " + " ~ (i * butterflies) ~ "u"
#if is_first
            v{{ round }}[{{ i }}] = fetch({{ row }}, first_column + column);
#elif i == 0
            v{{ round }}[0] = tile[place({{ row }}, column)];
#else
            v{{ round }}[{{ i }}] = times(
                tile[place({{ row }}, column)],
                twiddles[{{ step.twiddles + i * step.done }}u + j{{ round }} % {{ step.done }}u],
            );
#endif
#endfor
            v{{ round }} = dft{{ step.radix }}(v{{ round }});
        }
#endfor
#if not is_first and not leaves
        workgroupBarrier();
#endif
#for round in range(rounds)
        if in_use && j{{ round }} < {{ butterflies }}u {
            let row = j{{ round }} / {{ step.done }}u * {{ step.done * step.radix }}u + j{{ round }} % {{ step.done }}u;
#for i in range(step.radix)
#if leaves
            deliver(row + {{ i * step.done }}u, first_column + column, v{{ round }}[{{ i }}]);
#else
            tile[place(row + {{ i * step.done }}u, column)] = v{{ round }}[{{ i }}];
#endif
#endfor
        }
#endfor
#if not leaves
        workgroupBarrier();
#endif
    }
#endfor
#if TRANSPOSE
    for (var item = thread; item < min(COLUMNS, ALL_COLUMNS - first_column) * RADIX; item += THREADS) {
        deliver(item % RADIX, first_column + item / RADIX, tile[place(item % RADIX, item / RADIX)]);
    }
#endif
}
