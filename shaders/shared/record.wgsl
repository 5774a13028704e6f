// What comes back for each window. This kernel's words start at FIRST_WORD.

{{ bind.records }}: array<atomic<u32>>;

fn record_index(window: u32, word: u32) -> u32 {
    return window * RECORD_WORDS + word;
}

fn put(window: u32, word: u32, value: f32) {
    atomicStore(&records[record_index(window, FIRST_WORD + word)], bitcast<u32>(value));
}

// Reads a word that an earlier kernel wrote, counted from the start of the record.
fn recorded(window: u32, word: u32) -> f32 {
    return bitcast<f32>(atomicLoad(&records[record_index(window, word)]));
}
