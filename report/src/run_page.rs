//! The page about one run.

use std::time::Instant;

use merapi_memory::Pool;

use crate::advice::{findings, percent};
use crate::chart::{self, BLUE, Colour, GREEN, GREY, Interval, Mark, ORANGE, Series};
use crate::history::{Activity, Occupancy, PAUSE_KINDS, Stretch};
use crate::html::Page;
use crate::pauses::millis;
use crate::{History, MIB, Pauses};

/// What a page says of a run besides its history.
pub struct Subject<'a> {
    /// The options and the program.
    pub command: &'a str,
    /// The collector's name.
    pub collector: &'a str,
    /// The largest heap.
    pub max_bytes: usize,
    /// When the page is made.
    pub now: Instant,
    /// The pools at that time.
    pub pools: &'a [Pool],
}

const PAUSE_COLOURS: [Colour; 3] = [BLUE, ORANGE, GREEN];

impl History {
    /// The report, as HTML.
    pub fn page(&self, subject: &Subject<'_>) -> String {
        let mut page = Page::new(&format!("Garbage collection: {}", subject.collector), subject.command);
        let seconds = self.seconds(subject.now);
        self.summarise(&mut page, subject, seconds);
        page.element("h2", "Occupancy");
        self.draw_pools(&mut page, subject.pools, seconds);
        if self.totals.pauses.count() > 0 {
            page.element("h2", "Pauses and concurrent phases");
            self.draw_pauses(&mut page, seconds);
            self.list_pauses(&mut page);
            page.element("h2", "Allocation and promotion");
            self.draw_rates(&mut page, seconds);
            self.draw_ages(&mut page);
        }
        if let pauses @ 2.. = self.stretches.per_item() {
            page.element(
                "small",
                &format!("Each point over time stands for {pauses} pauses, and shows their extremes."),
            );
        }
        page.finish()
    }

    fn summarise(&self, page: &mut Page, subject: &Subject<'_>, seconds: f64) {
        let totals = &self.totals;
        let rate = |bytes: usize| format!("{:.1} MiB/s", bytes as f64 / MIB / seconds);
        let figures = [
            (format!("{seconds:.2} s"), "run time"),
            (totals.pauses.count().to_string(), "pauses"),
            (format!("{:.1}%", percent(totals.pauses.total().as_secs_f64(), seconds)), "of the time paused"),
            (format!("{:.2} ms", millis(totals.pauses.longest())), "longest pause"),
            (rate(totals.allocated + self.growth(subject.pools)), "allocated"),
            (rate(totals.promoted), "promoted"),
        ];
        page.group("figures", |page| {
            for (value, name) in &figures {
                page.group("figure", |page| {
                    page.element("b", value);
                    page.element("small", name);
                });
            }
        });
        let findings = findings(totals, seconds, subject.max_bytes);
        for finding in &findings {
            page.group("finding", |page| {
                page.element("b", finding.title);
                page.element("p", &finding.text);
            });
        }
        if findings.is_empty() {
            page.element(
                "p",
                if totals.pauses.count() == 0 { "There was no collection." } else { "Nothing stands out." },
            );
        }
    }

    fn draw_pools(&self, page: &mut Page, pools: &[Pool], seconds: f64) {
        for (index, pool) in pools.iter().enumerate() {
            let history =
                self.stretches.items().iter().map(|stretch| (stretch.start, stretch.end, stretch.pools[index]));
            let now = Occupancy { before: pool.usage.used, after: pool.usage.used, committed: pool.usage.committed };
            let (mut used, mut committed) = (vec![(0.0, 0.0)], Vec::new());
            for (start, end, occupancy) in history.chain([(seconds, seconds, now)]) {
                let since = committed.last().map_or(0.0, |&(time, _)| time);
                used.extend([(start, occupancy.before as f64 / MIB), (end, occupancy.after as f64 / MIB)]);
                committed.extend([since, end].map(|time| (time, occupancy.committed as f64 / MIB)));
            }
            let series = [
                Series { mark: Mark::Line, colour: GREY, points: committed },
                Series { mark: Mark::Area, colour: BLUE, points: used },
            ];
            let legend = [("used", BLUE), ("committed", GREY)];
            page.figure(&format!("{}, MiB", pool.name), &legend, chart::timeline(seconds, &series));
        }
    }

    fn draw_pauses(&self, page: &mut Page, seconds: f64) {
        let (mut legend, mut series) = (Vec::new(), Vec::new());
        for (kind, (name, colour)) in PAUSE_KINDS.into_iter().zip(PAUSE_COLOURS).enumerate() {
            let all = self.stretches.items().iter().map(|stretch| (stretch.start, stretch.longest_millis[kind]));
            let points: Vec<_> = all.filter(|point| point.1 > 0.0).collect();
            if !points.is_empty() {
                legend.push((name, colour));
                series.push(Series { mark: Mark::Stems, colour, points });
            }
        }
        page.figure("Pauses, ms", &legend, chart::timeline(seconds, &series));

        let interval =
            |&Activity { start, end, busy }| Interval { start, end, density: busy / (end - start).max(1e-9) };
        let lanes: Vec<_> =
            self.phases.iter().map(|(name, runs)| (*name, runs.items().iter().map(interval).collect())).collect();
        if !lanes.is_empty() {
            page.figure("Concurrent phases", &[], chart::lanes(seconds, &lanes));
        }
    }

    fn list_pauses(&self, page: &mut Page) {
        let headings = ["Kind"].into_iter().chain(Pauses::HEADINGS).map(str::to_owned).collect();
        let kinds = self.totals.by_title.iter().chain([(&"All", &self.totals.pauses)]);
        let rows = kinds.map(|(title, pauses)| [title.to_string()].into_iter().chain(pauses.cells()).collect());
        page.group("wide", |page| page.table(&[headings].into_iter().chain(rows).collect::<Vec<_>>()));
    }

    fn draw_rates(&self, page: &mut Page, seconds: f64) {
        // A rate over a shorter time than this is mostly noise.
        let shortest = seconds / 80.0;
        let rate = |colour, bytes_of: fn(&Stretch) -> usize| {
            let (mut points, mut since, mut bytes) = (Vec::new(), 0.0, 0);
            for stretch in self.stretches.items() {
                bytes += bytes_of(stretch);
                if stretch.end - since >= shortest {
                    let rate = bytes as f64 / MIB / (stretch.end - since);
                    points.extend([(since, rate), (stretch.end, rate)]);
                    (since, bytes) = (stretch.end, 0);
                }
            }
            Series { mark: Mark::Line, colour, points }
        };
        let series = [rate(BLUE, |stretch| stretch.allocated), rate(ORANGE, |stretch| stretch.promoted)];
        page.figure("Rates, MiB/s", &[("allocated", BLUE), ("promoted", ORANGE)], chart::timeline(seconds, &series));
    }

    fn draw_ages(&self, page: &mut Page) {
        let mean = |&bytes: &usize| bytes as f64 / 1024.0 / self.totals.young_collections as f64;
        let by_age: Vec<f64> = self.totals.bytes_by_age.iter().skip(1).map(mean).collect();
        if !by_age.is_empty() {
            page.figure("Survivors by age, mean KiB after a young collection", &[], chart::columns(&by_age));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use merapi_memory::{Cause, Collection, Event, RarePath, Tenuring, Usage};

    use super::*;

    fn pools(eden_mib: usize, old_mib: usize) -> Vec<Pool> {
        let usage = |mib: usize| Usage { initial: 0, used: mib << 20, committed: 128 << 20, max: None };
        vec![
            Pool { name: "Eden", young: true, usage: usage(eden_mib) },
            Pool { name: "Old", young: false, usage: usage(old_mib) },
        ]
    }

    /// A collection every 100 ms, each of which promotes `promoted_mib` of 100. Every tenth empties the old generation.
    fn page(collections: u32, promoted_mib: usize, rare: Option<RarePath>) -> String {
        let started = Instant::now();
        let (mut history, at) = (History::new(started), |number: u32| started + Duration::from_millis(100) * number);
        for number in 1..=collections {
            let (is_full, old) = (number % 10 == 0, (number as usize - 1) % 10 * promoted_mib);
            let pause = Collection {
                id: number.into(),
                title: if is_full { "Full" } else { "Young" },
                cause: Some(Cause::AllocationFailure),
                manager: None,
                start: at(number),
                duration: Duration::from_millis(if is_full { 9 } else { 2 }),
                phases: Vec::new(),
                before: pools(100, old),
                after: pools(0, if is_full { 0 } else { old + promoted_mib }),
                tenuring: (!is_full).then(Tenuring::default),
            };
            history.record(Event::Collection(&pause), at(number));
            history.record(Event::PhaseEnd { id: 0, name: "Concurrent Mark", duration: pause.duration }, at(number));
        }
        rare.inspect(|&path| history.record(Event::Rare(0, path), started));
        let (command, now) = ("Main <script>alert(\"&\")</script>", at(collections.max(1)));
        history.page(&Subject { command, collector: "Test", max_bytes: 1 << 30, now, pools: &pools(0, 0) })
    }

    #[test]
    fn a_million_collections_make_a_small_page_with_exact_figures() {
        let page = page(1_000_000, 1, None);
        assert!(page.len() < 250_000, "{} bytes", page.len());
        for figure in ["1000000", "2.7%", "9.00 ms", "1000.0 MiB/s", "9.0 MiB/s", "Nothing stands out."] {
            assert!(page.contains(&format!(">{figure}<")), "{figure}");
        }
        assert_eq!(page.matches("<svg").count(), 6);
    }

    #[test]
    fn trouble_is_named() {
        let page = page(100, 10, Some(RarePath::ConcurrentModeFailure));
        assert!(page.contains("9% of all that was allocated was promoted, and 100% of that died later"));
        assert!(page.contains("Concurrent mode failures") && !page.contains("Promotion failures"));
    }

    #[test]
    fn the_program_is_shown_as_text_even_without_a_collection() {
        let page = page(0, 0, None);
        assert!(page.contains("Main &lt;script&gt;alert(&quot;&amp;&quot;)") && !page.contains("<script"));
        assert!(page.contains("There was no collection.") && !page.contains("NaN"));
    }
}
