//! A series that stays short, however much is added to it.

const MOST_ITEMS: usize = 400;

/// An item that can stand for its successors too.
pub(crate) trait Absorb {
    fn absorb(&mut self, later: Self);
}

/// Whenever it is full, each two neighbours become one item, and from then on an item stands for twice as many.
pub(crate) struct Thinned<T> {
    items: Vec<T>,
    added: u64,
    per_item: u64,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), added: 0, per_item: 1 }
    }
}

impl<T: Absorb> Thinned<T> {
    pub(crate) fn push(&mut self, item: T) {
        let is_last_complete = self.added.is_multiple_of(self.per_item);
        self.added += 1;
        match self.items.last_mut() {
            Some(last) if !is_last_complete => return last.absorb(item),
            _ => {}
        }
        if self.items.len() == MOST_ITEMS {
            let mut old = std::mem::take(&mut self.items).into_iter();
            while let (Some(mut first), Some(second)) = (old.next(), old.next()) {
                first.absorb(second);
                self.items.push(first);
            }
            self.per_item *= 2;
        }
        self.items.push(item);
    }

    pub(crate) fn items(&self) -> &[T] {
        &self.items
    }

    /// How many additions an item stands for.
    pub(crate) fn per_item(&self) -> u64 {
        self.per_item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Absorb for u64 {
        fn absorb(&mut self, later: u64) {
            *self += later;
        }
    }

    #[test]
    fn nothing_is_lost_and_the_items_weigh_the_same() {
        let mut series = Thinned::default();
        (0..100_001).for_each(|_| series.push(1u64));
        let (last, others) = series.items().split_last().unwrap();
        assert!(others.len() < MOST_ITEMS && others.iter().all(|&weight| weight == series.per_item()));
        assert_eq!(others.iter().sum::<u64>() + last, 100_001);
    }
}
