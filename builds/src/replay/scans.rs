//! Which loads are a loop over an array, whose misses overlap.
//!
//! Along a list or a hash chain each address comes from the last load, so there they do not.

use pgcurve_sim::LINE_BYTES;

use crate::guest::{Kind, Record};

/// In instructions, between two loads of a loop.
const GAP_MAX: u16 = 40;
/// One instruction must go on to a later element so many times, within so many loads.
const STEPS_MIN: usize = 3;
const LOADS_TO_TELL: usize = 20;
const STEP_BYTES_MAX: u64 = 2 * LINE_BYTES;

pub fn at_start_of(records: &[Record]) -> Option<&[Record]> {
    let (first, later) = records.split_first().filter(|it| it.0.kind == Kind::Load)?;
    let in_loop = later.iter().take_while(|it| it.kind == Kind::Load && it.instructions <= GAP_MAX);
    let again = in_loop.clone().take(LOADS_TO_TELL).filter(|it| it.detail == first.detail);
    let steps = again
        .scan(first.offset, |last, it| it.offset.checked_sub(std::mem::replace(last, it.offset)));
    let short_steps = steps.take_while(|step| (1..=STEP_BYTES_MAX).contains(step)).count();
    (short_steps >= STEPS_MIN).then(|| &records[..=in_loop.count()])
}

/// A core expects each round of a loop to take the usual path, which shows in its instructions.
pub fn mispredictions(loads: &[Record]) -> usize {
    let rounds = loads[1..].split_inclusive(|it| it.detail == loads[0].detail);
    let whole = rounds.filter(|round| round[round.len() - 1].detail == loads[0].detail);
    let length = |round: &[Record]| round.iter().map(|it| u32::from(it.instructions)).sum::<u32>();
    let mut lengths = Vec::from_iter(whole.map(length));
    lengths.sort_unstable();
    lengths.len() - lengths.chunk_by(u32::eq).map(<[u32]>::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length(loads: &[(u64, u64)]) -> Option<usize> {
        let load = |&(detail, offset): &(u64, u64)| Record {
            kind: Kind::Load,
            is_pointer: false,
            offset,
            detail,
            instructions: 5,
            code_misses: 0,
        };
        at_start_of(&Vec::from_iter(loads.iter().map(load))).map(<[Record]>::len)
    }

    #[test]
    fn the_rounds_that_leave_the_usual_path_are_mispredicted() {
        let load = |instructions| Record {
            kind: Kind::Load,
            is_pointer: false,
            offset: 0,
            detail: 1,
            instructions,
            code_misses: 0,
        };
        assert_eq!(mispredictions(&[30, 9, 9, 9, 9].map(load)), 0);
        assert_eq!(mispredictions(&[30, 9, 14, 9, 9, 20, 9].map(load)), 2);
    }

    #[test]
    fn an_array_is_scanned_with_what_its_elements_point_to_and_a_chain_is_not() {
        let with_targets =
            [(1, 0), (2, 900), (1, 4), (2, 300), (1, 8), (2, 7000), (1, 12), (2, 64)];
        assert_eq!(length(&with_targets), Some(8));
        assert_eq!(length(&[(1, 0), (1, 9000), (1, 400), (1, 5200), (1, 77000)]), None);
        assert_eq!(length(&[(1, 0), (2, 64), (3, 128), (4, 192), (5, 256)]), None);
    }
}
