//! What the figures of a run suggest.

use merapi_memory::RarePath;

use crate::MIB;
use crate::history::Totals;
use crate::pauses::millis;

/// Something that stands out, and what to try.
pub(crate) struct Finding {
    pub(crate) title: &'static str,
    pub(crate) text: String,
}

const FAILURES: [(RarePath, &str, &str); 3] = [
    (
        RarePath::ConcurrentModeFailure,
        "Concurrent mode failures",
        "the heap filled before a concurrent cycle had ended, and a full collection took over. Start cycles sooner, with \
         a lower -XX:CMSInitiatingOccupancyFraction or -XX:InitiatingHeapOccupancyPercent, or raise -Xmx.",
    ),
    (
        RarePath::PromotionFailure,
        "Promotion failures",
        "a young collection found no room in the old generation. Raise -Xmx, or lower -Xmn.",
    ),
    (
        RarePath::EvacuationFailure,
        "Evacuation failures",
        "there was no free region to copy survivors to. Raise -Xmx or -XX:G1ReservePercent.",
    ),
];

pub(crate) fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

fn times(count: u64) -> String {
    if count == 1 { "Once".to_owned() } else { format!("{count} times") }
}

/// The findings about a run of `seconds` in a heap of at most `max_bytes`, the gravest first.
pub(crate) fn findings(totals: &Totals, seconds: f64, max_bytes: usize) -> Vec<Finding> {
    let failures = FAILURES.into_iter().filter_map(|(path, title, text)| {
        Some(Finding { title, text: format!("{}, {text}", times(*totals.rare.get(&path)?)) })
    });
    let others =
        [full_heap(totals, max_bytes), premature_promotion(totals), overhead(totals, seconds), explicit(totals)];
    failures.chain(others.into_iter().flatten()).collect()
}

fn full_heap(totals: &Totals, max_bytes: usize) -> Option<Finding> {
    let share = percent(totals.most_live as f64, max_bytes as f64);
    (share > 70.0).then(|| Finding {
        title: "The heap is nearly full",
        text: format!(
            "A full collection left {:.0} MiB, {share:.0}% of the largest heap. Raise -Xmx, or look for a leak with \
             jmap -histo:live.",
            totals.most_live as f64 / MIB
        ),
    })
}

/// Much was promoted, and most of that died afterwards.
fn premature_promotion(totals: &Totals) -> Option<Finding> {
    let promoted = percent(totals.promoted as f64, totals.allocated as f64);
    let died = percent(totals.freed_from_old as f64, totals.promoted as f64).min(100.0);
    let crowded = percent(totals.crowded_collections as f64, totals.young_collections as f64);
    let remedy = match crowded {
        25.0.. => format!(
            "Survivors crowded their space in {crowded:.0}% of young collections: raise -Xmn, or lower -XX:SurvivorRatio."
        ),
        _ => "Let them die young: raise -Xmn or -XX:MaxTenuringThreshold.".to_owned(),
    };
    (promoted > 5.0 && died > 50.0).then(|| Finding {
        title: "Premature promotion",
        text: format!(
            "{promoted:.0}% of all that was allocated was promoted, and {died:.0}% of that died later. {remedy}"
        ),
    })
}

fn overhead(totals: &Totals, seconds: f64) -> Option<Finding> {
    let share = percent(totals.pauses.total().as_secs_f64(), seconds);
    (share > 10.0).then(|| Finding {
        title: "Much time in pauses",
        text: format!("Pauses took {share:.0}% of the run. Try a larger heap, and merapi --compare-collectors."),
    })
}

fn explicit(totals: &Totals) -> Option<Finding> {
    let share = percent(millis(totals.explicit.total()), millis(totals.pauses.total()));
    (totals.explicit.count() > 1 && share > 25.0).then(|| Finding {
        title: "Calls of System.gc()",
        text: format!(
            "{} calls caused {share:.0}% of the time in pauses. Try -XX:+DisableExplicitGC or \
             -XX:+ExplicitGCInvokesConcurrent.",
            totals.explicit.count()
        ),
    })
}
