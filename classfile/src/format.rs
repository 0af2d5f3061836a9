//! The format check (JVMS 4.8), and the static rules of JVMS 4.1 to 4.7 that need no other class.

mod attributes;
mod flags;
mod members;
mod pool;

use crate::{ClassFile, Error, ErrorKind, Result, access, mutf8, names};

/// The major versions at which a rule changed.
mod major {
    pub(super) const JAVA_1_4: u16 = 48;
    pub(super) const JAVA_5: u16 = 49;
    pub(super) const JAVA_6: u16 = 50;
    pub(super) const JAVA_7: u16 = 51;
    pub(super) const JAVA_8: u16 = 52;
    pub(super) const JAVA_9: u16 = 53;
    pub(super) const JAVA_11: u16 = 55;
    pub(super) const JAVA_16: u16 = 60;
    pub(super) const JAVA_17: u16 = 61;
}

/// Returns a `ClassFormatError` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::format(format_args!($($message)+)));
        }
    };
}
use require;

fn quoted(text: &[u8]) -> String {
    format!("\"{}\"", mutf8::to_string(text))
}

/// Some value that occurs twice.
fn duplicate<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

impl ClassFile<'_> {
    /// Checks all that can be checked without loading another class or looking at instructions.
    pub fn check_format(&self) -> Result<()> {
        self.check_not_module(self.flags)?;
        self.check_pool()?;
        self.check_class_flags(self.flags & access::OF_CLASS)?;
        self.check_supertypes()?;
        self.check_fields()?;
        self.check_methods()?;
        self.check_class_attributes()
    }

    fn since(&self, major: u16) -> bool {
        self.version.major >= major
    }

    fn check_not_module(&self, flags: u16) -> Result<()> {
        if self.since(major::JAVA_9) && flags & access::MODULE != 0 {
            let problem = " is not a class because access_flag ACC_MODULE is set";
            return Err(Error::around_class(ErrorKind::NotAClass, "", problem));
        }
        Ok(())
    }

    fn check_supertypes(&self) -> Result<()> {
        require!(!self.name.starts_with(b"["), "Bad class name");
        match self.super_name {
            None => require!(self.name == names::OBJECT, "Invalid superclass index 0"),
            Some(name) => {
                require!(!name.starts_with(b"["), "Bad superclass name");
                let is_allowed = !self.is_interface() || name == names::OBJECT;
                require!(is_allowed, "Interfaces must have java.lang.Object as superclass");
            }
        }
        let interfaces = self.interface_names().collect::<Result<Vec<_>>>()?;
        require!(!interfaces.iter().any(|name| name.starts_with(b"[")), "Bad interface name");
        let repeated = duplicate(interfaces.into_iter());
        require!(repeated.is_none(), "Duplicate interface name {}", quoted(repeated.unwrap_or_default()));
        Ok(())
    }
}
