//! Says what was null, and what could not be done with it (JEP 358).

mod origins;

use merapi_classfile::descriptor::binary_name;
use merapi_classfile::opcode::*;
use merapi_classfile::{ClassFile, Code, FieldType, Member, MemberRef, MethodDescriptor, access, mutf8, names};

use origins::Origins;

/// How many steps of an access path are shown.
const MAX_DEPTH: usize = 5;
/// How many indices within indices are shown.
const MAX_NESTING: usize = 16;
const ARRAY_KINDS: [&str; 8] = ["int", "long", "float", "double", "object", "byte/boolean", "char", "short"];

/// The message for a `NullPointerException` at `offset`, or `None` if that instruction raises none by itself.
pub(crate) fn describe(class: &ClassFile<'_>, method: &Member<'_>, offset: usize) -> Option<String> {
    let code = method.attributes.code(&class.pool).ok()??;
    let message = Message { class, method, origins: Origins::of(&class.pool, &code), code };
    let (action, depth) = message.action(offset)?;
    let Some(cause) = message.expression(offset, depth, MAX_DEPTH, MAX_NESTING) else { return Some(action) };
    let is_call =
        (INVOKEVIRTUAL..=INVOKEINTERFACE).contains(&message.code.bytes[message.origins.source(offset, depth)?]);
    Some(format!("{action} because {}\"{cause}\" is null", if is_call { "the return value of " } else { "" }))
}

struct Message<'c, 'a> {
    class: &'c ClassFile<'a>,
    method: &'c Member<'a>,
    code: Code<'a>,
    origins: Origins,
}

fn shorten(name: String) -> String {
    match name.trim_end_matches("[]") {
        "java.lang.Object" | "java.lang.String" => name["java.lang.".len()..].to_owned(),
        _ => name,
    }
}

impl<'a> Message<'_, 'a> {
    fn member(&self, offset: usize) -> Option<MemberRef<'a>> {
        self.class.pool.member_ref(origins::operand(self.code.bytes, offset)?).ok()
    }

    fn qualified(&self, member: &MemberRef<'_>) -> Option<String> {
        let class = shorten(binary_name(self.class.pool.class_name(member.class_index).ok()?));
        Some(format!("{class}.{}", mutf8::to_string(member.name)))
    }

    fn call(&self, method: &MemberRef<'_>) -> Option<String> {
        let parameters =
            MethodDescriptor(method.descriptor).parameters().map(|parameter| shorten(parameter.java_name()));
        Some(format!("{}({})", self.qualified(method)?, parameters.collect::<Vec<_>>().join(", ")))
    }

    /// What failed, and how many slots lie above the null on the stack.
    fn action(&self, offset: usize) -> Option<(String, usize)> {
        let opcode = *self.code.bytes.get(offset)?;
        Some(match opcode {
            IALOAD..=SALOAD => (format!("Cannot load from {} array", ARRAY_KINDS[usize::from(opcode - IALOAD)]), 1),
            IASTORE..=SASTORE => {
                let depth = if matches!(opcode, LASTORE | DASTORE) { 3 } else { 2 };
                (format!("Cannot store to {} array", ARRAY_KINDS[usize::from(opcode - IASTORE)]), depth)
            }
            ARRAYLENGTH => ("Cannot read the array length".to_owned(), 0),
            ATHROW => ("Cannot throw exception".to_owned(), 0),
            MONITORENTER => ("Cannot enter synchronized block".to_owned(), 0),
            MONITOREXIT => ("Cannot exit synchronized block".to_owned(), 0),
            GETFIELD => (format!("Cannot read field \"{}\"", mutf8::to_string(self.member(offset)?.name)), 0),
            PUTFIELD => {
                let field = self.member(offset)?;
                let depth = FieldType(field.descriptor).basic().slots().into();
                (format!("Cannot assign field \"{}\"", mutf8::to_string(field.name)), depth)
            }
            INVOKEVIRTUAL | INVOKESPECIAL | INVOKEINTERFACE => {
                // At a constructor call, the exception is the object being constructed.
                let method = self.member(offset).filter(|method| method.name != names::CONSTRUCTOR)?;
                (
                    format!("Cannot invoke \"{}\"", self.call(&method)?),
                    MethodDescriptor(method.descriptor).parameter_slots(),
                )
            }
            _ => return None,
        })
    }

    /// The source expression of the value that lies `depth` slots down on the stack at `offset`.
    fn expression(&self, offset: usize, depth: usize, steps: usize, nesting: usize) -> Option<String> {
        let steps = steps.checked_sub(1)?;
        let source = self.origins.source(offset, depth)?;
        let bytes = self.code.bytes;
        if let Some((ILOAD | ALOAD, slot)) = origins::local_access(bytes, source) {
            return Some(self.variable(slot, source));
        }
        Some(match bytes[source] {
            ACONST_NULL => "null".to_owned(),
            constant @ ICONST_M1..=ICONST_5 => (i32::from(constant) - i32::from(ICONST_0)).to_string(),
            BIPUSH => (bytes[source + 1] as i8).to_string(),
            SIPUSH => (origins::operand(bytes, source)? as i16).to_string(),
            IALOAD | AALOAD => {
                let array = self.expression(source, 1, steps, nesting).unwrap_or_else(|| "<array>".to_owned());
                // Each index gets as many steps as the whole.
                let index = nesting.checked_sub(1).and_then(|nesting| self.expression(source, 0, steps + 1, nesting));
                format!("{array}[{}]", index.as_deref().unwrap_or("..."))
            }
            GETSTATIC => self.qualified(&self.member(source)?)?,
            GETFIELD => {
                let holder = self.expression(source, 0, steps, nesting).map(|holder| holder + ".").unwrap_or_default();
                holder + &mutf8::to_string(self.member(source)?.name)
            }
            INVOKEVIRTUAL..=INVOKEINTERFACE => self.call(&self.member(source)?)?,
            _ => return None,
        })
    }

    fn variable(&self, slot: u16, offset: usize) -> String {
        let pool = &self.class.pool;
        let declared = self.code.local_variables(pool).find(|variable| {
            let start = usize::from(variable.start_pc);
            variable.slot == slot && (start..start + usize::from(variable.length)).contains(&offset)
        });
        if let Some(name) = declared.and_then(|variable| pool.utf8(variable.name).ok()) {
            return mutf8::to_string(name).into_owned();
        }
        if !self.origins.is_written(offset, slot) {
            let mut next = u16::from(self.method.flags & access::STATIC == 0);
            if slot < next {
                return "this".to_owned();
            }
            for (number, parameter) in (1..).zip(MethodDescriptor(self.method.descriptor).parameters()) {
                next += parameter.basic().slots();
                if slot < next {
                    return format!("<parameter{number}>");
                }
            }
        }
        format!("<local{slot}>")
    }
}
