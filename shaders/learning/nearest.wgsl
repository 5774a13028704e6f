// Distances fused with the choice of the nearest. A workgroup takes 128 queries past a block of references,
// 128 at a time, and each invocation holds 8 by 8 of their products in registers.

struct Sizes { width: u32, first_reference: u32, references: u32, queries: u32 }

{{ bind.sizes }}: Sizes;
// By tile, feature and row.
{{ bind.references }}: array<vec4f>;
{{ bind.norms }}: array<f32>;
// By row and feature.
{{ bind.queries }}: array<f32>;
# include "learning/shortlist.wgsl"

// First 16 features of the queries and of the references, then the products of 32 references with the queries.
var<workgroup> staged: array<vec4f, 1024>;

fn query_value(query: u32, feature: u32) -> f32 {
    return queries[min(query, sizes.queries - 1u) * sizes.width + feature];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first_query = group.x * 128u;
    let keeps_list = thread < 128u && first_query + thread < sizes.queries;
    if keeps_list && sizes.first_reference > 0u {
        resume(first_query + thread);
    }
    // The invocation has the queries of the quads `across` and `across + 16`, and the references of `down` and `down +
    // 16`.
    let across = thread % 16u;
    let down = thread / 16u;
    for (var first = 0u; first < sizes.references; first += 128u) {
        # for reference in range(8)
        var low{{ reference }} = vec4f();
        var high{{ reference }} = vec4f();
        # endfor
        for (var first_feature = 0u; first_feature < sizes.width; first_feature += 16u) {
            workgroupBarrier();
            # for half in range(2)
            {
                let slot = thread + {{ 256 * half }}u;
                let feature = first_feature + slot / 32u;
                let query = first_query + slot % 32u * 4u;
                var of_queries = vec4f();
                var of_references = vec4f();
                if feature < sizes.width {
                    of_queries = vec4f({% for lane in range(4) %}query_value(query + {{ lane }}u, feature), {% endfor %});
                    of_references = references[((first / TILE * sizes.width + feature) * TILE + first % TILE) / 4u + slot % 32u];
                }
                staged[slot] = of_queries;
                staged[512u + slot] = of_references;
            }
            # endfor
            workgroupBarrier();
            # for feature in range(16)
            {
                let low = staged[{{ 32 * feature }}u + across];
                let high = staged[{{ 32 * feature + 16 }}u + across];
                let of_references = array(staged[{{ 512 + 32 * feature }}u + down], staged[{{ 528 + 32 * feature }}u + down]);
                # for reference in range(8)
                low{{ reference }} += low * of_references[{{ reference // 4 }}][{{ reference % 4 }}];
                high{{ reference }} += high * of_references[{{ reference // 4 }}][{{ reference % 4 }}];
                # endfor
            }
            # endfor
        }
        // Each round brings one lane of each of the 32 quads of references.
        # for lane in range(4)
        workgroupBarrier();
        # for half in range(2)
        staged[(down + {{ 16 * half }}u) * 32u + across] = low{{ 4 * half + lane }};
        staged[(down + {{ 16 * half }}u) * 32u + across + 16u] = high{{ 4 * half + lane }};
        # endfor
        workgroupBarrier();
        if keeps_list {
            for (var quad = 0u; quad < 32u; quad++) {
                let row = first + 4u * quad + {{ lane }}u;
                offer(norms[row] - 2.0 * staged[quad * 32u + thread / 4u][thread % 4u], sizes.first_reference + row);
            }
        }
        # endfor
    }
    if keeps_list {
        suspend(first_query + thread);
    }
}
