// The class with the most votes in each trial; the first among equals.

struct Sizes { width: u32, trees: u32, first_query: u32, unused: u32 }

{{ bind.sizes }}: Sizes;
{{ bind.tallies }}: array<u32>;
{{ bind.changes }}: array<u32>;
{{ bind.winners }}: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= sizes.width * REPEATS {
        return;
    }
    let trial = id.y * sizes.width * REPEATS + id.x;
    var most = 0u;
    for (var label = 0u; label < CLASSES; label++) {
        let votes = tallies[(sizes.first_query + id.y) * CLASSES + label] + changes[trial * CLASSES + label];
        if votes > most {
            most = votes;
            winners[trial] = label;
        }
    }
}
