//! The syntax of `-Xlog:[selections][:[output][:[decorators][:options]]]`.

use super::{TAG_SETS, TagSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Trace,
    Debug,
    Info,
    Warning,
    Error,
    Off,
}

impl Level {
    const NAMES: [(Self, &str); 6] = [
        (Self::Trace, "trace"),
        (Self::Debug, "debug"),
        (Self::Info, "info"),
        (Self::Warning, "warning"),
        (Self::Error, "error"),
        (Self::Off, "off"),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// What can precede a message, in the order that it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

const DECORATORS: [(Decorator, &str, &str); 12] = [
    (Decorator::Time, "time", "t"),
    (Decorator::UtcTime, "utctime", "utc"),
    (Decorator::Uptime, "uptime", "u"),
    (Decorator::TimeMillis, "timemillis", "tm"),
    (Decorator::UptimeMillis, "uptimemillis", "um"),
    (Decorator::TimeNanos, "timenanos", "tn"),
    (Decorator::UptimeNanos, "uptimenanos", "un"),
    (Decorator::Hostname, "hostname", "hn"),
    (Decorator::Pid, "pid", "p"),
    (Decorator::Tid, "tid", "ti"),
    (Decorator::Level, "level", "l"),
    (Decorator::Tags, "tags", "tg"),
];

/// `tag+tag*=level`.
#[derive(Clone, Debug)]
struct Selection {
    tags: Vec<String>,
    /// Whether messages with further tags are selected too.
    wildcard: bool,
    level: Level,
}

impl Selection {
    fn parse(text: &str) -> Result<Self, String> {
        let (tags, level) = text.split_once('=').unwrap_or((text, "info"));
        let level = Level::NAMES
            .iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(level))
            .ok_or(format!("'{level}' is not a level"))?
            .0;
        let names = tags.trim_end_matches('*').to_ascii_lowercase();
        if names == "all" {
            return Ok(Self { tags: Vec::new(), wildcard: true, level });
        }
        if !names.split('+').all(|tag| !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            return Err(format!("'{tags}' is not a list of tags"));
        }
        Ok(Self { tags: names.split('+').map(str::to_owned).collect(), wildcard: tags.ends_with('*'), level })
    }

    fn matches(&self, tags: TagSet) -> bool {
        (self.wildcard || self.tags.len() == tags.len()) && self.tags.iter().all(|tag| tags.contains(&tag.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Stdout,
    Stderr,
    File(String),
}

#[derive(Clone, Debug)]
pub(super) struct OutputConfig {
    pub(super) target: Target,
    /// A later one overrides an earlier.
    selections: Vec<Selection>,
    pub(super) decorators: Vec<Decorator>,
    /// How many full files are kept. Zero turns rotation off.
    pub(super) file_count: usize,
    /// The size at which a file is full. Zero is no limit.
    pub(super) file_bytes: usize,
}

impl OutputConfig {
    pub(super) fn new(target: Target) -> Self {
        let decorators = vec![Decorator::Uptime, Decorator::Level, Decorator::Tags];
        Self { target, selections: Vec::new(), decorators, file_count: 5, file_bytes: 20 << 20 }
    }

    pub(super) fn select(&mut self, tags: TagSet, level: Level) {
        self.selections.push(Selection {
            tags: tags.iter().map(|&tag| tag.to_owned()).collect(),
            wildcard: false,
            level,
        });
    }

    pub(super) fn selects(&self, level: Level, tags: TagSet) -> bool {
        self.selections
            .iter()
            .rfind(|selection| selection.matches(tags))
            .is_some_and(|selection| level >= selection.level)
    }

    fn set_decorators(&mut self, text: &str) -> Result<(), String> {
        let find = |name: &str| {
            let row = DECORATORS.iter().find(|(_, long, short)| name.eq_ignore_ascii_case(long) || name == *short);
            row.map(|row| row.0).ok_or(format!("'{name}' is not a decorator"))
        };
        self.decorators = text.split(',').filter(|&name| name != "none").map(find).collect::<Result<_, _>>()?;
        self.decorators.sort_unstable();
        self.decorators.dedup();
        Ok(())
    }

    fn set_option(&mut self, text: &str) -> Result<(), String> {
        let number = |value: &str| {
            let unit =
                b"kmg".iter().position(|unit| value.bytes().last().is_some_and(|last| last.eq_ignore_ascii_case(unit)));
            let (digits, shift) = unit.map_or((value, 0), |unit| (&value[..value.len() - 1], 10 * (unit + 1)));
            digits
                .parse::<usize>()
                .ok()
                .and_then(|count| count.checked_mul(1 << shift))
                .ok_or(format!("'{value}' is not a number"))
        };
        match text.split_once('=') {
            Some(("filecount", value)) => self.file_count = number(value)?.min(1000),
            Some(("filesize", value)) => self.file_bytes = number(value)?,
            _ => return Err(format!("'{text}' is not an output option: there are filecount=<n> and filesize=<size>")),
        }
        Ok(())
    }
}

/// What to log, and where.
#[derive(Clone, Debug, Default)]
pub struct LogConfig {
    outputs: Vec<OutputConfig>,
}

impl LogConfig {
    /// Applies what follows `-Xlog:`. The error says what is wrong with it.
    pub fn apply(&mut self, text: &str) -> Result<(), String> {
        match text {
            "disable" => self.outputs.clear(),
            // Whether lines are written at once or by another thread does not show in them.
            "async" => {}
            _ => {
                let mut quoted = false;
                let parts: Vec<&str> = text
                    .split(|letter| {
                        quoted ^= letter == '"';
                        letter == ':' && !quoted
                    })
                    .collect();
                if parts.len() > 4 {
                    return Err("it has more parts than selections, output, decorators and options".to_owned());
                }
                let part = |index: usize| parts.get(index).copied().filter(|part| !part.is_empty());
                let selections: Vec<_> =
                    part(0).unwrap_or("all").split(',').map(Selection::parse).collect::<Result<_, _>>()?;
                let output = self.output(part(1).unwrap_or("stdout"));
                output.selections.extend(selections);
                part(2).map_or(Ok(()), |decorators| output.set_decorators(decorators))?;
                part(3)
                    .into_iter()
                    .flat_map(|options| options.split(','))
                    .try_for_each(|option| output.set_option(option))?;
            }
        }
        Ok(())
    }

    fn output(&mut self, name: &str) -> &mut OutputConfig {
        let target = match name {
            "stdout" => Target::Stdout,
            "stderr" => Target::Stderr,
            _ => Target::File(name.strip_prefix("file=").unwrap_or(name).trim_matches('"').to_owned()),
        };
        let index = self.outputs.iter().position(|output| output.target == target).unwrap_or_else(|| {
            self.outputs.push(OutputConfig::new(target));
            self.outputs.len() - 1
        });
        &mut self.outputs[index]
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = &OutputConfig> {
        self.outputs.iter()
    }

    pub(super) fn selects(&self, level: Level, tags: TagSet) -> bool {
        self.outputs().any(|output| output.selects(level, tags))
    }

    /// The selections that ask for messages which do not exist.
    pub(super) fn unmatched(&self) -> impl Iterator<Item = String> {
        let selections = self.outputs().flat_map(|output| &output.selections);
        let is_unmatched = |selection: &&Selection| {
            selection.level < Level::Warning && !TAG_SETS.iter().any(|tags| selection.matches(tags))
        };
        selections.filter(is_unmatched).map(|selection| selection.tags.join("+"))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{GC, GC_AGE, GC_HEAP, SAFEPOINT};
    use super::*;

    fn parsed(text: &str) -> Result<LogConfig, String> {
        let mut config = LogConfig::default();
        config.apply(text).map(|()| config)
    }

    #[test]
    fn a_selection_takes_exact_tags_unless_it_has_a_star_and_the_last_one_wins() {
        let selected =
            |text| [GC, GC_HEAP, GC_AGE, SAFEPOINT].map(|tags| parsed(text).unwrap().selects(Level::Info, tags));
        assert_eq!(selected("gc"), [true, false, false, false]);
        assert_eq!(selected("gc*,heap+gc=off"), [true, false, true, false]);
        assert_eq!(selected(""), [true; 4]);
        assert!(!parsed("gc*").unwrap().selects(Level::Debug, GC_AGE));
    }

    #[test]
    fn an_output_has_decorators_and_options() {
        let config = parsed("gc:file=\"a:b.log\":tags,p:filecount=3,filesize=2k").unwrap();
        let output = config.outputs().next().unwrap();
        assert_eq!(output.target, Target::File("a:b.log".to_owned()));
        assert_eq!(
            (&output.decorators[..], output.file_count, output.file_bytes),
            (&[Decorator::Pid, Decorator::Tags][..], 3, 2048)
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [("gc=loud", "loud"), ("gc+", "gc+"), ("gc::when", "when"), ("gc:a::filesize=big", "big")]
        {
            assert!(parsed(text).unwrap_err().contains(named));
        }
        assert_eq!(parsed("gc,jit*").unwrap().unmatched().collect::<Vec<_>>(), ["jit"]);
    }
}
