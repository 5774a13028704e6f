// An invocation's list of the nearest references, sorted, in registers. Between blocks it waits in `lists`.

struct Candidate { distance: f32, row: u32 }

{{ bind.lists }}: array<Candidate>;

# for place in range(LENGTH)
var<private> near{{ place }} = Candidate(3e38, 0xffffffffu);
# endfor

fn resume(list: u32) {
    # for place in range(LENGTH)
    near{{ place }} = lists[list * LENGTH + {{ place }}u];
    # endfor
}

fn suspend(list: u32) {
    # for place in range(LENGTH)
    lists[list * LENGTH + {{ place }}u] = near{{ place }};
    # endfor
}

fn offer(distance: f32, row: u32) {
    if distance < near{{ LENGTH - 1 }}.distance {
        near{{ LENGTH - 1 }} = Candidate(distance, row);
        # for place in range(LENGTH - 1) | reverse
        if distance < near{{ place }}.distance {
            near{{ place + 1 }} = near{{ place }};
            near{{ place }} = Candidate(distance, row);
        }
        # endfor
    }
}
