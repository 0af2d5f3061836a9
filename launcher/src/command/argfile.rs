//! Splits `@argfiles` and option variables into arguments.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::Result;
use crate::error::refuse;

pub(super) fn read(path: &Path) -> Result<Vec<OsString>> {
    match std::fs::read(path) {
        Ok(text) if text.contains(&0) => {
            refuse!("the argument file {} is UTF-16, or is not text. Save it as UTF-8.", path.display())
        }
        // Editors on Windows start a file with a byte order mark.
        Ok(text) => Ok(split_file(text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&text))),
        Err(error) => refuse!("could not open the argument file {}: {error}", path.display()),
    }
}

/// `#` starts a comment. A quotation ends with its line, unless a backslash continues it, and takes escapes.
fn split_file(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\n' | b'\r', _) | (b' ' | b'\t' | b'\x0C', None) => {
                words.extend(word.take().map(OsString::from_vec));
                quote = None;
            }
            (b'#', None) => {
                word = None;
                while bytes.next_if(|next| !matches!(next, b'\n' | b'\r')).is_some() {}
            }
            (b'"' | b'\'', None) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            _ if quote == Some(byte) => quote = None,
            (b'\\', Some(_)) => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(escaped) => word.get_or_insert_default().push(unescape(escaped)),
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.map(OsString::from_vec));
    words
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'f' => b'\x0C',
        other => other,
    }
}

/// A variable has quotes, but no comments or escapes.
pub(super) fn split_variable(name: &str, text: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for character in text.chars() {
        match (character, quote) {
            (_, None) if character.is_ascii_whitespace() => words.extend(word.take()),
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quote.is_some() {
        refuse!("Unmatched quote in {name}");
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_comments_quotes_escapes_and_continued_lines() {
        let text = b"-a # no\n'b c'\"\\t\" \"\" d\\e \"long \\\n   line\"\n\"open\nlast";
        assert_eq!(split_file(text), ["-a", "b c\t", "", "d\\e", "long line", "open", "last"]);
    }

    #[test]
    fn a_variable_has_quotes() {
        assert_eq!(split_variable("V", " -Da='b c'  -ea").unwrap(), ["-Da=b c", "-ea"]);
        assert!(split_variable("V", "'open").is_err());
    }
}
