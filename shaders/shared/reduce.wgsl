// Sums over a workgroup, as a tree in a fixed order. Every thread must make each call.

#set FAN = 16 if THREADS > 64 else 8
#macro tree(array, first, count, stride)
{%- if count == 1 %}{{ array }}[{{ first }}]
{%- else %}({{ tree(array, first, count // 2, stride) }} + {{ tree(array, first ~ " + " ~ (count // 2 * stride) ~ "u", count // 2, stride) }})
{%- endif %}
#endmacro

var<workgroup> partial: array<vec4f, THREADS>;
var<workgroup> folded: array<vec4f, {{ FAN }}>;

fn fold(thread: u32, values: vec4f) {
    partial[thread] = values;
    workgroupBarrier();
    if thread < {{ FAN }}u {
        folded[thread] = {{ tree("partial", "thread", THREADS // FAN, FAN) }};
    }
    workgroupBarrier();
}

fn folded_total() -> vec4f {
    return {{ tree("folded", "0u", FAN, 1) }};
}

fn total(thread: u32, values: vec4f) -> vec4f {
    fold(thread, values);
    return folded_total();
}

#if bind.records is defined
// Puts four totals in the record, from `word` on.
fn report(thread: u32, window: u32, word: u32, values: vec4f) {
    fold(thread, values);
    if thread == 0u {
        let totals = folded_total();
#for i in range(4)
        put(window, word + {{ i }}u, totals[{{ i }}]);
#endfor
    }
}
#endif

fn across(values: vec4f) -> f32 {
    return (values.x + values.y) + (values.z + values.w);
}
