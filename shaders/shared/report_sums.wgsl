    // The variables that SUMS names are this slice's words, in that order.
#for four in SUMS | batch(4, "vec4f()")
    report(thread, group.y, group.x * SLICE_WORDS + {{ 4 * loop.index0 }}u, vec4f(
        across({{ four[0] }}), across({{ four[1] }}), across({{ four[2] }}), across({{ four[3] }}),
    ));
#endfor
