//! The arguments of a diagnostic command.

/// Something that a command takes. A name that starts with `-` is an option; any other is a value in its place.
pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
}

impl Parameter {
    pub(crate) fn is_option(&self) -> bool {
        self.name.starts_with('-')
    }
}

/// What a command was given.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    options: Vec<&'static str>,
    pub(super) values: Vec<String>,
}

/// Splits at white space outside quotes.
pub(super) fn words(line: &str) -> Vec<String> {
    let mut quote = None;
    let is_break = |letter: char| {
        match quote {
            None if matches!(letter, '"' | '\'') => quote = Some(letter),
            Some(open) if open == letter => quote = None,
            _ => {}
        }
        quote.is_none() && letter.is_whitespace()
    };
    let unquote = |word: &str| match word.chars().find(|letter| matches!(letter, '"' | '\'')) {
        Some(quote) => word.replace(quote, ""),
        None => word.to_owned(),
    };
    line.split(is_break).filter(|word| !word.is_empty()).map(unquote).collect()
}

impl Arguments {
    /// An option is written `-name`, `-name=true` or `-name=false`. A last value whose name ends in `...` repeats.
    pub(super) fn parse(words: Vec<String>, parameters: &[Parameter]) -> Result<Self, String> {
        let mut parsed = Self::default();
        for word in words {
            let (name, setting) = word.split_once('=').unwrap_or((&word, "true"));
            match parameters.iter().find(|parameter| parameter.name == name) {
                Some(option) if option.is_option() => {
                    parsed.options.extend((setting != "false").then_some(option.name))
                }
                Some(_) if name != word => parsed.values.push(setting.to_owned()),
                _ if name.starts_with('-') => return Err(format!("Unknown argument '{name}' in diagnostic command")),
                _ => parsed.values.push(word),
            }
        }
        let places = parameters.iter().filter(|parameter| !parameter.is_option());
        let repeats = parameters.last().is_some_and(|last| last.name.ends_with("..."));
        match parsed.values.get(places.count()).filter(|_| !repeats) {
            Some(extra) => Err(format!("Unknown argument '{extra}' in diagnostic command")),
            None => Ok(parsed),
        }
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }

    pub(super) fn first(&self, name: &str) -> Result<&str, String> {
        self.values.first().map(String::as_str).ok_or(format!("The argument '{name}' is mandatory."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, String> {
        Arguments::parse(words(line), &["-all", "-l", "filename"].map(|name| Parameter { name, help: "" }))
    }

    #[test]
    fn options_and_values_come_in_any_spelling() {
        let expected = Arguments { options: vec!["-all"], values: vec!["it's a=b".to_owned()] };
        assert_eq!(parse("  -l=false \"it's a=b\" -all").unwrap(), expected);
        assert_eq!(parse("-all=true filename=\"it's a=b\"").unwrap(), expected);
    }

    #[test]
    fn what_a_command_does_not_take_is_named() {
        assert!(parse("-gz=1 file").unwrap_err().contains("'-gz'"));
        assert!(parse("one two").unwrap_err().contains("'two'"));
    }
}
