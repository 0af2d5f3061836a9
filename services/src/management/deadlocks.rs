//! Finding the threads that wait for each other.

/// The members of every cycle, given which thread each one waits for.
pub(super) fn cycles(waits_for: &[Option<usize>]) -> Vec<usize> {
    let (mut reached_from, mut members) = (vec![None; waits_for.len()], Vec::new());
    for start in 0..waits_for.len() {
        let mut next = Some(start);
        while let Some(thread) = next.filter(|&thread| reached_from[thread].is_none()) {
            (reached_from[thread], next) = (Some(start), waits_for[thread]);
        }
        if let Some(first) = next.filter(|&thread| reached_from[thread] == Some(start)) {
            members
                .extend(std::iter::successors(Some(first), |&thread| waits_for[thread].filter(|&next| next != first)));
        }
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_members_of_cycles_are_reported() {
        assert_eq!(cycles(&[Some(1), Some(2), Some(1), None, Some(3), Some(5), Some(2)]), [1, 2, 5]);
        assert_eq!(cycles(&[Some(1), None]), [0usize; 0]);
    }
}
