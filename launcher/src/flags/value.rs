//! The kinds of value that a flag can hold.

use std::fmt;

use crate::Result;
use crate::error::refuse;

/// How a flag was written.
#[derive(Clone, Copy, Debug)]
pub enum Setting<'a> {
    /// `+Name` or `-Name`.
    Switch(bool),
    /// `Name=text`.
    Text(&'a str),
    /// `Name` alone.
    Missing,
}

impl<'a> Setting<'a> {
    pub(super) fn split(text: &'a str) -> (&'a str, Self) {
        match (text.strip_prefix(['+', '-']), text.split_once('=')) {
            (Some(name), _) => (name, Self::Switch(text.starts_with('+'))),
            (None, Some((name, value))) => (name, Self::Text(value)),
            (None, None) => (text, Self::Missing),
        }
    }

    pub(super) fn parse<T: FlagValue>(self, name: &str) -> Result<T> {
        match (T::from_setting(self), self) {
            (Some(value), _) => Ok(value),
            (None, _) if T::KIND == bool::KIND => refuse!("{name} is a switch: write -XX:+{name} or -XX:-{name}"),
            (None, Self::Text(text)) => refuse!("{name} expects a {}, not '{text}'", T::KIND),
            (None, _) => refuse!("{name} expects a {}: write -XX:{name}=<{0}>", T::KIND),
        }
    }

    fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A type that a flag can have.
pub trait FlagValue: Sized {
    /// The kind's name in messages.
    const KIND: &'static str;

    /// The value that was written, if it is of this kind.
    fn from_setting(setting: Setting<'_>) -> Option<Self>;

    /// The value as text.
    fn show(&self) -> String;

    /// The value for a range check.
    fn number(&self) -> Option<f64> {
        None
    }
}

/// A number of bytes, written with an optional `k`, `m`, `g` or `t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub usize);

impl Size {
    /// Reads `64m` and the like.
    pub fn parse(text: &str) -> Option<Self> {
        let unit =
            text.bytes().last().and_then(|last| b"kmgt".iter().position(|unit| unit.eq_ignore_ascii_case(&last)));
        let (digits, shift) = unit.map_or((text, 0), |unit| (&text[..text.len() - 1], 10 * (unit + 1)));
        let count = match digits.strip_prefix("0x") {
            Some(hex) => usize::from_str_radix(hex, 16),
            None => digits.parse(),
        };
        count.ok()?.checked_mul(1 << shift).map(Self)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FlagValue for bool {
    const KIND: &'static str = "switch";

    fn from_setting(setting: Setting<'_>) -> Option<Self> {
        if let Setting::Switch(on) = setting { Some(on) } else { None }
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

macro_rules! textual_values {
    ($($type:ty, $kind:literal, $parse:expr, $number:expr;)+) => {$(
        impl FlagValue for $type {
            const KIND: &'static str = $kind;

            fn from_setting(setting: Setting<'_>) -> Option<Self> {
                setting.text().and_then($parse)
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn number(&self) -> Option<f64> {
                Some(self).and_then($number)
            }
        }
    )+};
}

fn whole_number<T: TryFrom<usize>>(text: &str) -> Option<T> {
    Size::parse(text)?.0.try_into().ok()
}

textual_values! {
    Size, "size", Size::parse, |size| Some(size.0 as f64);
    u8, "number", whole_number, |&number| Some(number.into());
    u32, "number", whole_number, |&number| Some(number.into());
    u64, "number", whole_number, |&number| Some(number as f64);
    usize, "number", whole_number, |&number| Some(number as f64);
    f64, "decimal", |text| text.parse().ok().filter(|number: &f64| number.is_finite()), |&number| Some(number);
    String, "text", |text| Some(text.to_owned()), |_| None;
}

impl<T: FlagValue> FlagValue for Option<T> {
    const KIND: &'static str = T::KIND;

    fn from_setting(setting: Setting<'_>) -> Option<Self> {
        T::from_setting(setting).map(Some)
    }

    fn show(&self) -> String {
        self.as_ref().map_or_else(|| "auto".to_owned(), T::show)
    }

    fn number(&self) -> Option<f64> {
        self.as_ref()?.number()
    }
}
