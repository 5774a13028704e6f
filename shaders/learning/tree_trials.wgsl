// How the votes change in each trial. An invocation has one query, tree and repeat. It follows the query's own path,
// and walks the tree again only for the features whose donated value leaves that path.

struct Sizes { width: u32, trees: u32, first_query: u32, unused: u32 }

{{ bind.sizes }}: Sizes;
{{ bind.roots }}: array<u32>;
// The feature, threshold and left child; in a leaf, the range of its votes and zero.
{{ bind.nodes }}: array<vec4u>;
// A class in the upper half, and its share in the lower.
{{ bind.votes }}: array<u32>;
{{ bind.queries }}: array<f32>;
{{ bind.donors }}: array<u32>;
// By query, feature, repeat and class. They wrap around, and come right when added to the query's own votes.
{{ bind.changes }}: array<atomic<u32>>;

fn child(node: vec4u, row: u32) -> u32 {
    return node.z + u32(queries[row * sizes.width + node.x] > bitcast<f32>(node.y));
}

// The leaf that is reached with the feature `changed` taken from `donor`, and whether the way there passes `through`.
fn walk(root: u32, query: u32, donor: u32, changed: u32, through: u32) -> vec2u {
    var at = root;
    var passed = 0u;
    while nodes[at].z != 0u {
        passed |= u32(at == through);
        at = child(nodes[at], select(query, donor, nodes[at].x == changed));
    }
    return vec2u(at, passed);
}

fn add(leaf: u32, trial: u32, sign: u32) {
    for (var at = nodes[leaf].x; at < nodes[leaf].y; at++) {
        atomicAdd(&changes[trial * CLASSES + (votes[at] >> 16u)], sign * (votes[at] & 0xffffu));
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sizes.trees * REPEATS {
        return;
    }
    let query = sizes.first_query + id.y;
    let repeat = id.x % REPEATS;
    let root = roots[id.x / REPEATS];
    let donor = donors[query * REPEATS + repeat];
    let own_leaf = walk(root, query, query, 0u, 0u).x;
    for (var at = root; at != own_leaf; at = child(nodes[at], query)) {
        if child(nodes[at], donor) != child(nodes[at], query) {
            let reached = walk(root, query, donor, nodes[at].x, at);
            // If it left the path higher up, it was counted there.
            if reached.y == 1u {
                let trial = (id.y * sizes.width + nodes[at].x) * REPEATS + repeat;
                add(reached.x, trial, 1u);
                add(own_leaf, trial, 0xffffffffu);
            }
        }
    }
}
