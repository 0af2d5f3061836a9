//! Which classes run their assertions.

use merapi_classloader::ClassRef;
use merapi_runtime::{Handle, Result, Thread};

use super::string_array;
use crate::binding::{NativeClass, class, full, leaf};
use crate::settings;

pub(super) const NATIVES: &[NativeClass] = &[
    class("java/lang/Class", &[leaf("desiredAssertionStatus0", is_enabled)]),
    class("java/lang/ClassLoader", &[full("retrieveDirectives", directives)]),
];

/// The `-ea`, `-da`, `-esa` and `-dsa` options.
#[derive(Clone, Debug, Default)]
pub struct Assertions {
    /// The default for the boot loader's classes.
    pub system_default: bool,
    user_default: bool,
    classes: Vec<(String, bool)>,
    packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Adds `-ea` or `-da` for a class, for a package followed by `...`, or with no scope for the default.
    pub fn add(&mut self, scope: &str, enabled: bool) {
        match scope.strip_suffix("...") {
            Some(package) => self.packages.push((package.to_owned(), enabled)),
            None if scope.is_empty() => self.user_default = enabled,
            None => self.classes.push((scope.to_owned(), enabled)),
        }
    }

    /// What the last option for the class, or else for its nearest package, says.
    fn for_name(&self, name: &str) -> Option<bool> {
        let last = |options: &[(String, bool)], name: &str| {
            options.iter().rfind(|option| option.0 == name).map(|option| option.1)
        };
        let own = name.rsplit_once('.').map_or("", |parts| parts.0);
        let mut packages = std::iter::successors(Some(own), |package| Some(package.rsplit_once('.')?.0));
        last(&self.classes, name).or_else(|| packages.find_map(|package| last(&self.packages, package)))
    }
}

fn is_enabled(_: &Thread, class: ClassRef) -> bool {
    let assertions = &settings().assertions;
    let default = if class.loader.is_boot() { assertions.system_default } else { assertions.user_default };
    let has_scopes = !assertions.classes.is_empty() || !assertions.packages.is_empty();
    class.file().is_some() && has_scopes.then(|| assertions.for_name(&class.to_string())).flatten().unwrap_or(default)
}

fn directives(thread: &mut Thread) -> Result<Handle> {
    let (assertions, class) = (&settings().assertions, thread.boot_class("java/lang/AssertionStatusDirectives")?);
    let directives = thread.instantiate(class)?;
    let lists =
        [("classes", "classEnabled", &assertions.classes), ("packages", "packageEnabled", &assertions.packages)];
    for (names_field, flags_field, options) in lists {
        let (names, flags): (Vec<String>, Vec<bool>) = options.iter().cloned().unzip();
        let (names, flags) = (string_array(thread, &names)?, thread.new_array_from(&flags)?);
        thread.get(&directives).set_ref(names_field, thread.get(&names));
        thread.get(&directives).set_ref(flags_field, thread.get(&flags));
    }
    thread.get(&directives).set("deflt", assertions.user_default);
    Ok(directives)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_and_then_the_last_option_wins() {
        let mut assertions = Assertions::default();
        for (scope, enabled) in [("a.b.C", true), ("a.b...", true), ("a.b...", false), ("a...", true), ("...", true)] {
            assertions.add(scope, enabled);
        }
        let answers = ["a.b.C", "a.b.c.D", "a.bc.E", "F", "other.G"].map(|name| assertions.for_name(name));
        assert_eq!(answers, [Some(true), Some(false), Some(true), Some(true), None]);
    }
}
