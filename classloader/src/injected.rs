//! Fields that the VM adds to library classes for its own use. Reflection does not see them.

use std::sync::LazyLock;

use merapi_classfile::{Attributes, Member, access};

const OBJECT: &str = "Ljava/lang/Object;";

/// Class, field and descriptor. A field that the class declares itself is not added again.
const INJECTED: &[(&str, &str, &str)] = &[
    ("java/lang/Class", "vmClass", "J"),
    ("java/lang/Class", "vmSize", "I"),
    ("java/lang/Class", "vmStaticReferences", "I"),
    ("java/lang/Class", "vmKeptAlive", OBJECT),
    ("java/lang/Class", "protectionDomain", "Ljava/security/ProtectionDomain;"),
    ("java/lang/Class", "signers", "[Ljava/lang/Object;"),
    ("java/lang/ClassLoader", "vmLoader", "J"),
    ("java/lang/ClassLoader", "vmKeptAlive", OBJECT),
    ("java/lang/Module", "vmModule", "J"),
    ("java/lang/invoke/MemberName", "vmindex", "J"),
    ("java/lang/invoke/ResolvedMethodName", "vmtarget", "J"),
    ("java/lang/invoke/ResolvedMethodName", "vmholder", "Ljava/lang/Class;"),
];

/// A member that no class file declares.
pub(crate) fn synthetic_member(flags: u16, name: &'static [u8], descriptor: &'static [u8]) -> Member<'static> {
    Member { flags, name_index: 0, descriptor_index: 0, name, descriptor, attributes: Attributes::default() }
}

/// The fields to add to the boot class `class_name`, which declares `declared`.
pub(crate) fn fields(class_name: &[u8], declared: &[Member<'_>]) -> Vec<&'static Member<'static>> {
    static MEMBERS: LazyLock<Vec<Member<'static>>> = LazyLock::new(|| {
        let member = |&(_, name, ty): &(_, &'static str, &'static str)| {
            synthetic_member(access::PRIVATE, name.as_bytes(), ty.as_bytes())
        };
        INJECTED.iter().map(member).collect()
    });
    let candidates = INJECTED.iter().zip(MEMBERS.iter()).filter(|((class, ..), _)| class.as_bytes() == class_name);
    candidates.map(|(_, member)| member).filter(|member| declared.iter().all(|own| own.name != member.name)).collect()
}
