//! Finding the threads that wait for each other.

/// Every cycle, each member before the one that it waits for, given which thread each one waits for.
pub(super) fn cycles(waits_for: &[Option<usize>]) -> Vec<Vec<usize>> {
    let (mut reached_from, mut cycles) = (vec![None; waits_for.len()], Vec::new());
    for start in 0..waits_for.len() {
        let mut next = Some(start);
        while let Some(thread) = next.filter(|&thread| reached_from[thread].is_none()) {
            (reached_from[thread], next) = (Some(start), waits_for[thread]);
        }
        if let Some(first) = next.filter(|&thread| reached_from[thread] == Some(start)) {
            let members = std::iter::successors(Some(first), |&thread| waits_for[thread].filter(|&next| next != first));
            cycles.push(members.collect());
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_members_of_cycles_are_reported() {
        assert_eq!(cycles(&[Some(1), Some(2), Some(1), None, Some(3), Some(5), Some(2)]), [vec![1, 2], vec![5]]);
        assert!(cycles(&[Some(1), None]).is_empty());
    }
}
