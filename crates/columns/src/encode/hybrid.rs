//! Parquet's mix of runs and bit-packing, for a dictionary's indices and for the levels that mark NULLs.

use arrow_buffer::BooleanBuffer;

/// Values are packed eight at a time. The usual writers put at most so many eights under one header.
const MOST_EIGHTS: usize = 63;
const SHORTEST_RUN: usize = 32;

pub(super) fn push_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn push_packed_header(out: &mut Vec<u8>, eights: usize) {
    push_varint(out, eights << 1 | 1);
}

/// With the length in front, as a page of version 1 has it.
pub(super) fn push_levels(out: &mut Vec<u8>, is_valid: &BooleanBuffer) {
    let start = out.len();
    out.extend([0; 4]);
    let valid = is_valid.count_set_bits();
    if valid == 0 || valid == is_valid.len() {
        push_varint(out, is_valid.len() << 1);
        out.push(u8::from(valid > 0));
    } else {
        for eights in is_valid.sliced()[..is_valid.len().div_ceil(8)].chunks(MOST_EIGHTS) {
            push_packed_header(out, eights.len());
            out.extend_from_slice(eights);
        }
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// With their width in front.
pub(super) fn push_indices(out: &mut Vec<u8>, mut indices: &[u16], entries: usize) {
    let bits = entries.max(2).next_power_of_two().trailing_zeros() as usize;
    out.push(bits as u8);
    while let [first, ..] = indices {
        let taken = if starts_run(indices) {
            let run = indices.iter().take_while(|&index| index == first).count();
            push_varint(out, run << 1);
            out.extend_from_slice(&first.to_le_bytes()[..bits.div_ceil(8)]);
            run
        } else {
            let most = indices.len().min(MOST_EIGHTS * 8);
            let packed = (0..most).step_by(SHORTEST_RUN).find(|&at| starts_run(&indices[at..])).unwrap_or(most);
            push_packed(out, &indices[..packed], bits);
            packed
        };
        indices = &indices[taken..];
    }
}

fn starts_run(indices: &[u16]) -> bool {
    let differences = |run: &[u16; SHORTEST_RUN]| run.iter().fold(0, |bits, index| bits | (index ^ run[0]));
    indices.first_chunk().is_some_and(|run| differences(run) == 0)
}

fn push_packed(out: &mut Vec<u8>, indices: &[u16], bits: usize) {
    push_packed_header(out, indices.len().div_ceil(8));
    let ((eights, rest), mut last) = (indices.as_chunks::<8>(), [0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    let four = |indices: &[u16]| u128::from(indices.iter().rfold(0, |all, &index| all << bits | u64::from(index)));
    for eight in eights.iter().chain((!rest.is_empty()).then_some(&last)) {
        // A copy of a fixed size is one instruction.
        out.extend((four(&eight[4..]) << (4 * bits) | four(&eight[..4])).to_le_bytes());
        out.truncate(out.len() - 16 + bits);
    }
}
