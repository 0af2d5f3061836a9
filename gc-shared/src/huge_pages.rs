//! Asking for huge pages, for as long as the system is quick to supply them.
//!
//! A huge page usually costs a tenth of the small ones that it replaces. It costs several times more than they do
//! where the kernel must first defragment, or where a hypervisor has taken the large free blocks back.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use merapi_memory::{Address, ConfigError, HUGE_PAGE_BYTES, Mapping, PAGE_BYTES, Span, Table, thread_cpu_time};
use parking_lot::Mutex;

/// What a huge page is worth: about what its small pages take on a slow machine.
const WORTH: Duration = Duration::from_millis(2);
/// How much more than their worth the first huge pages may cost.
const FIRST_CREDIT: Duration = Duration::from_millis(6);
/// Quick pages excuse no more than this, so that a change for the worse is soon noticed.
const MOST_CREDIT: Duration = Duration::from_millis(20);
/// After this long the heap asks again, which also lets the kernel merge its small pages in the background.
const BREAK: Duration = Duration::from_secs(20);

/// Whether huge pages have been paying off.
#[derive(Debug, PartialEq, Eq)]
enum Standing {
    Credit(Duration),
    OffUntil(Instant),
}

impl Standing {
    /// Accounts for a page that took `cost`, and says whether that starts a break.
    fn charge(&mut self, cost: Duration, now: Instant) -> bool {
        let Self::Credit(credit) = *self else { return false };
        let left = (credit + WORTH).checked_sub(cost);
        *self = left.map_or(Self::OffUntil(now + BREAK), |left| Self::Credit(left.min(MOST_CREDIT)));
        left.is_none()
    }

    /// Ends a break that is over, and says whether it did.
    fn resume(&mut self, now: Instant) -> bool {
        let is_over = matches!(*self, Self::OffUntil(end) if end <= now);
        if is_over {
            *self = Self::Credit(FIRST_CREDIT);
        }
        is_over
    }
}

struct State {
    standing: Standing,
    /// Where huge pages are wanted.
    spans: Vec<Span>,
}

/// The huge pages of one mapping.
pub(crate) struct HugePages {
    origin: Address,
    /// For each, whether it has been in use since it was last given back.
    touched: Table<AtomicU8>,
    state: Mutex<State>,
}

impl HugePages {
    /// For a mapping that starts at a huge page.
    pub(crate) fn new(heap: Span) -> Result<Self, ConfigError> {
        let state = Mutex::new(State { standing: Standing::Credit(FIRST_CREDIT), spans: Vec::new() });
        Ok(Self { origin: heap.start, touched: Table::new(heap.bytes().div_ceil(HUGE_PAGE_BYTES))?, state })
    }

    fn index(&self, address: Address) -> usize {
        (address - self.origin) / HUGE_PAGE_BYTES
    }

    pub(crate) fn want(&self, mapping: &Mapping, span: Span) {
        self.state.lock().spans.push(span);
        mapping.prefer_huge_pages(span);
    }

    /// Hears that `span` is about to be written, and times the huge page at its end if that is a new one.
    #[inline]
    pub(crate) fn before_writing(&self, mapping: &Mapping, span: Span) {
        if !span.is_empty() && self.touched[self.index(span.end - 1)].load(Relaxed) == 0 {
            self.fault_in(mapping, (span.end - 1).align_down(PAGE_BYTES));
        }
    }

    #[cold]
    fn fault_in(&self, mapping: &Mapping, page: Address) {
        self.touched[self.index(page)].store(1, Relaxed);
        // The thread's own time leaves out whatever a busy machine makes it wait.
        let start = thread_cpu_time();
        mapping.populate(Span::at(page, PAGE_BYTES));
        let (cost, mut state) = (thread_cpu_time() - start, self.state.lock());
        if state.standing.charge(cost, Instant::now()) {
            state.spans.iter().for_each(|&span| mapping.refuse_huge_pages(span));
        }
    }

    pub(crate) fn discarded(&self, span: Span) {
        let (first, end) = (self.index(span.start.align_up(HUGE_PAGE_BYTES)), self.index(span.end));
        (first..end).for_each(|index| self.touched[index].store(0, Relaxed));
    }

    /// Asks for huge pages again, if a break is over.
    pub(crate) fn review(&self, mapping: &Mapping) {
        let mut state = self.state.lock();
        if state.standing.resume(Instant::now()) {
            state.spans.iter().for_each(|&span| mapping.prefer_huge_pages(span));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which page starts the break, when pages take these times in milliseconds.
    fn break_at(costs: impl IntoIterator<Item = u64>) -> Option<usize> {
        let mut standing = Standing::Credit(FIRST_CREDIT);
        costs.into_iter().position(|cost| standing.charge(Duration::from_millis(cost), Instant::now()))
    }

    #[test]
    fn a_run_of_slow_pages_starts_a_break_and_a_stray_one_does_not() {
        assert_eq!(break_at([7; 10]), Some(1));
        assert_eq!(break_at([0, 0, 0, 0, 0, 0, 0, 0, 0, 12].repeat(50)), None);
        assert_eq!(break_at([0; 1000].into_iter().chain([7; 10])), Some(1004));
    }

    #[test]
    fn a_break_ends_in_its_time_whatever_small_pages_cost() {
        let (mut standing, start) = (Standing::Credit(FIRST_CREDIT), Instant::now());
        assert!(!standing.resume(start) && standing.charge(Duration::from_secs(1), start));
        assert!(!standing.charge(Duration::from_secs(1), start + BREAK / 2) && !standing.resume(start + BREAK / 2));
        assert!(standing.resume(start + BREAK));
        assert_eq!(standing, Standing::Credit(FIRST_CREDIT));
    }
}
