//! Runs the programs in `benchmarks` on Merapi and on HotSpot in turns, and prints the ratios.

mod runner;
mod samples;
mod suites;

use std::path::PathBuf;

use self::runner::{Program, Side};
use self::suites::{Case, SUITES, Suite};
use crate::jdk::{self, Jdk};
use crate::{Result, cargo, run, target_folder};

/// What the command line asks for.
#[derive(Default)]
struct Settings {
    suites: Vec<&'static Suite>,
    /// Parts of the names of the cases to run; none for all.
    only: Vec<String>,
    is_large: bool,
    runs: Option<usize>,
    seed: u64,
    /// More options for both VMs.
    options: Vec<String>,
    /// A `merapi` command that has been built already.
    merapi: Option<PathBuf>,
}

impl Settings {
    fn parse(arguments: &[String]) -> Result<Self> {
        let (mut settings, mut arguments) = (Self { seed: 1, ..Self::default() }, arguments.iter());
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().cloned().ok_or(format!("{argument} needs a value"));
            let number = |text: String| text.parse().map_err(|_| format!("{argument} needs a number, not {text}"));
            match argument.as_str() {
                "--large" => settings.is_large = true,
                "--only" => settings.only.push(value()?),
                "--runs" => settings.runs = Some((number(value()?)? as usize).max(1)),
                "--seed" => settings.seed = number(value()?)?,
                "--merapi" => settings.merapi = Some(std::path::absolute(value()?).map_err(|error| error.to_string())?),
                option if option.starts_with("-X") || option.starts_with("-D") => {
                    settings.options.push(option.to_owned())
                }
                name => settings.suites.push(SUITES.iter().find(|suite| suite.name == name).ok_or_else(|| {
                    let names: Vec<_> = SUITES.iter().map(|suite| suite.name).collect();
                    format!("{name} is no option and no suite. The suites are {}.", names.join(", "))
                })?),
            }
        }
        if settings.suites.is_empty() {
            settings.suites.extend(SUITES);
        }
        Ok(settings)
    }
}

pub(crate) fn bench(arguments: &[String]) -> Result<()> {
    let mut settings = Settings::parse(arguments)?;
    let merapi = match settings.merapi.take() {
        Some(merapi) => merapi,
        None => run(cargo("build")?.args(["--bin", "merapi"])).map(|()| target_folder().join("release/merapi"))?,
    };
    let bench = Bench { settings, merapi, jdks: jdk::find_or_install()? };
    match bench.settings.suites.iter().map(|suite| bench.run_suite(suite)).sum::<Result<usize>>()? {
        0 => Ok(()),
        failures => Err(format!("{failures} cases failed")),
    }
}

struct Bench {
    settings: Settings,
    merapi: PathBuf,
    jdks: Vec<Jdk>,
}

impl Bench {
    /// Prints a suite's table, and returns how many of its cases failed.
    fn run_suite(&self, suite: &Suite) -> Result<usize> {
        println!("\n{}: Merapi / HotSpot = ratio", suite.name);
        print_row("", suite.metrics.iter().map(|metric| metric.to_string()));
        let only = &self.settings.only;
        let (mut ratios, mut failures) = (Vec::new(), 0);
        for case in
            suite.cases()?.iter().filter(|case| only.is_empty() || only.iter().any(|part| case.name.contains(part)))
        {
            match self.sides(case).map(|sides| sides.and_then(|sides| self.measure(suite, &sides))) {
                None => println!("{:<NAME_WIDTH$} skipped: it needs another JDK", case.name),
                Some(Err(failure)) => {
                    println!("{:<NAME_WIDTH$} FAILED: {failure}", case.name);
                    failures += 1;
                }
                Some(Ok(medians)) => {
                    let cell =
                        |&[own, theirs]: &[f64; 2]| format!("{} / {} = {:.2}", round(own), round(theirs), own / theirs);
                    print_row(&case.name, medians.iter().map(cell));
                    ratios.push(medians.iter().map(|[own, theirs]| own / theirs).collect::<Vec<_>>());
                }
            }
        }
        let summarise = |name, summary: fn(&[f64]) -> f64| {
            let column = |metric: usize| ratios.iter().map(|row| row[metric]).collect::<Vec<_>>();
            print_row(name, (0..suite.metrics.len()).map(|metric| format!("{:.2}", summary(&column(metric)))));
        };
        if !ratios.is_empty() {
            summarise("geometric mean", |all| {
                (all.iter().map(|ratio| ratio.ln()).sum::<f64>() / all.len() as f64).exp()
            });
            summarise("worst", |all| all.iter().copied().fold(0.0, f64::max));
        }
        Ok(failures)
    }

    /// Merapi and HotSpot, ready to run a case, unless a JDK that it needs is missing.
    fn sides(&self, case: &Case) -> Option<Result<[Side; 2]>> {
        let library = &self.jdks.iter().find(|jdk| jdk.release >= case.oldest_release)?.home;
        let reference = if case.needs_jdk_8 { &std::env::var_os("JDK8_HOME")?.into() } else { library };
        Some(Program::compile(&case.source, reference).and_then(|program| {
            let options =
                |own: &str| own.split_whitespace().map(str::to_owned).chain(self.settings.options.clone()).collect();
            let merapi = Side::new("Merapi", self.merapi.clone(), library, options(case.options), &program)?;
            let mut hotspot =
                Side::new("HotSpot", reference.join("bin/java"), reference, options(case.reference_options), &program)?;
            hotspot.is_jdk_8 = case.needs_jdk_8;
            Ok([merapi, hotspot])
        }))
    }

    /// For each metric, the two sides' medians.
    fn measure(&self, suite: &Suite, sides: &[Side; 2]) -> Result<Vec<[f64; 2]>> {
        let mut figures = vec![[Vec::new(), Vec::new()]; suite.metrics.len()];
        let mut expected = None;
        for _ in 0..self.settings.runs.unwrap_or(suite.runs) {
            for (index, side) in sides.iter().enumerate() {
                let sample = (suite.sample)(side, &self.settings).map_err(|error| format!("{}: {error}", side.name))?;
                if *expected.get_or_insert_with(|| sample.checksum.clone()) != sample.checksum {
                    return Err(format!("{} gave the result {:?}, after {expected:?}", side.name, sample.checksum));
                }
                figures.iter_mut().zip(sample.figures).for_each(|(metric, figure)| metric[index].push(figure));
            }
        }
        Ok(figures.into_iter().map(|sides| sides.map(|figures| quantile(figures, 0.5))).collect())
    }
}

const NAME_WIDTH: usize = 36;

fn print_row(name: &str, cells: impl Iterator<Item = String>) {
    println!("{name:<NAME_WIDTH$}{}", cells.map(|cell| format!("{cell:>26}")).collect::<String>());
}

/// Three significant digits, or a whole number.
fn round(figure: f64) -> String {
    format!("{figure:.*}", (2.0 - figure.log10().floor()).clamp(0.0, 4.0) as usize)
}

/// Interpolates between the figures, of which there is at least one.
fn quantile(mut figures: Vec<f64>, fraction: f64) -> f64 {
    figures.sort_by(f64::total_cmp);
    let place = fraction * (figures.len() - 1) as f64;
    let (below, above) = (figures[place.floor() as usize], figures[place.ceil() as usize]);
    below + (above - below) * place.fract()
}
