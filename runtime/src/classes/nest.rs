//! Finding the host of a class's nest (JVMS 5.4.4).

use merapi_classloader::{ClassRef, names};

use crate::{Result, Thread};

const FIRST_WITH_NESTS: u16 = 55;

impl Thread {
    /// The class itself, unless it names a host that confirms it.
    pub fn nest_host(&mut self, class: ClassRef) -> Result<ClassRef> {
        if let Some(host) = class.nest_host.get() {
            return Ok(host);
        }
        let pool = class.pool().filter(|_| class.version() >= FIRST_WITH_NESTS);
        let claim = pool.and_then(|pool| Some((pool, pool.file.attributes.nest_host(&pool.file.pool).ok()??)));
        let Some((pool, index)) = claim else { return Ok(class.nest_host.publish(class)) };
        let failure = match self.resolve_class(pool, index) {
            Ok(host) => match objection(host, class) {
                None => return Ok(class.nest_host.publish(host)),
                Some(reason) => {
                    let [member, host] = [class, host].map(|it| format!("{it} (loader: {})", it.loader.description));
                    format!("Type {member} is not a nest member of type {host}: {reason}")
                }
            },
            Err(thrown) if self.pending_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => {
                let host = names::text(pool.file.pool.class_name(index).unwrap_or_default()).replace('/', ".");
                let description = self.describe_exception();
                let cause = description.lines().next().unwrap_or_default();
                format!("Nest host resolution of {class} with host {host} failed: {cause}")
            }
        };
        class.nest_host_error.get_or_init(|| failure.into());
        Ok(class.nest_host.publish(class))
    }
}

/// Why `host` does not have `class` in its nest, if it does not.
fn objection(host: ClassRef, class: ClassRef) -> Option<&'static str> {
    let Some(file) = host.file() else { return Some("host is not an instance class") };
    if !host.shares_package_with(class) {
        return Some("types are in different packages");
    }
    let mut members = file.attributes.nest_members(&file.pool).unwrap_or_default();
    let is_listed =
        host.version() >= FIRST_WITH_NESTS && members.any(|index| file.pool.class_name(index) == Ok(class.name));
    (!is_listed).then_some("current type is not listed as a nest member")
}
