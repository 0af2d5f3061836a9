//! The rules for ages and promotion.

use merapi_memory::{Collection, Header, Tenuring};

use super::{Oracle, ensure};

/// What the last collection announced for the next.
#[derive(Default)]
pub(crate) struct AgeRules(Option<Tenuring>);

impl Oracle<'_> {
    /// If `collections` is one young collection that succeeded, checks where it put each object. Then notes their ages.
    pub(crate) fn check_ages(&mut self, rules: &mut AgeRules, collections: &[Collection]) -> Result<(), String> {
        let (heap, collector) = (&self.program.heap, self.program.heap.collector());
        let pools = collector.pools();
        let single = match collections {
            [collection] => rules.0.zip(collection.tenuring),
            _ => None,
        };
        if let Some(last) = collections.iter().rfind(|collection| collection.cause.is_some()) {
            rules.0 = last.tenuring;
        }
        let max_threshold = heap.config().max_tenuring_threshold.unwrap_or(u32::MAX);
        ensure!(
            rules.0.is_none_or(|next| next.threshold <= max_threshold),
            "the threshold is above MaxTenuringThreshold"
        );
        let survivor_bytes: usize = pools.iter().filter(|pool| pool.young).map(|pool| pool.usage.used).sum();

        // A survivor space with no size of its own competes with the other pools for the heap's free room.
        let occupied: usize =
            collections.iter().flat_map(|collection| &collection.before).map(|pool| pool.usage.used).sum();
        let starved = pools.iter().any(|pool| pool.young && pool.usage.max.is_none())
            && occupied > heap.description().max_bytes / 2;

        // A dead reference can age unseen, kept by dead old objects, and turn up later on the pending list.
        let ages: Vec<Option<u8>> = self.model.nodes.iter_mut().map(|node| node.age.take()).collect();
        for &(id, actual) in &self.found {
            let node = &mut self.model.nodes[id];
            let age = pools[collector.pool_of(actual.object.address())].young.then(|| actual.object.header().age());
            node.age = age;
            let (Some(before), Some((announced, next))) = (ages[id], single) else {
                continue;
            };
            let is_due = u32::from(before) >= announced.threshold;
            if let Some(age) = age {
                ensure!(
                    !is_due,
                    "node {id}, of age {before}, was not promoted at the threshold {}",
                    announced.threshold
                );
                ensure!(age == (before + 1).min(Header::MAX_AGE), "node {id} went from age {before} to {age}");
            } else {
                let crowded = survivor_bytes + node.kind.bytes() >= announced.desired_bytes.min(next.desired_bytes) / 2;
                let forced = heap.config().stress.promotion_failure != 0;
                ensure!(
                    is_due || crowded || forced || starved,
                    "node {id} was promoted at age {before}, with room to stay young"
                );
            }
        }
        Ok(())
    }
}
