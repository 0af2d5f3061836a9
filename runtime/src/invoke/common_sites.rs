//! Linking the two commonest kinds of call site, lambdas and string concatenation, without `java.lang.invoke`.
//!
//! The library would load hundreds of classes for the first, and generate several for each. Only a site that is sure to
//! link is taken. Any other goes to the library, which therefore also reports every mistake.

use merapi_classfile::{Constant, ConstantPool, DynamicRef, MethodDescriptor, ReferenceKind};
use merapi_classloader::{ClassRef, LinkedCall, RuntimePool};

use crate::{Result, Thread, Thrown};

const LAMBDAS: &[u8] = b"java/lang/invoke/LambdaMetafactory";
const CONCATENATION: &[u8] = b"java/lang/invoke/StringConcatFactory";
const COMMON_PARAMETERS: &[u8] =
    b"(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;";
const RESULT: &[u8] = b")Ljava/lang/invoke/CallSite;";

/// Why a site was not linked here.
pub(super) enum Stop {
    /// Loading a class that the site names failed, as it would for the library.
    Thrown(Thrown),
    /// The site is for the library.
    Unusual,
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Stop {
        Stop::Thrown(thrown)
    }
}

impl From<merapi_classfile::Error> for Stop {
    fn from(_: merapi_classfile::Error) -> Stop {
        Stop::Unusual
    }
}

pub(super) type Attempt<T> = std::result::Result<T, Stop>;

pub(super) fn require(is_usual: bool) -> Attempt<()> {
    if is_usual { Ok(()) } else { Err(Stop::Unusual) }
}

/// An `invokedynamic` instruction.
pub(super) struct Site {
    pub(super) pool: &'static RuntimePool,
    pub(super) dynamic: DynamicRef<'static>,
    /// The static arguments that have yet to be read.
    pub(super) arguments: std::vec::IntoIter<Constant<'static>>,
}

/// A method descriptor, with its classes loaded.
pub(super) struct Signature {
    pub(super) descriptor: &'static [u8],
    pub(super) parameters: Vec<ClassRef>,
    pub(super) result: ClassRef,
}

impl Thread {
    /// `None` if the site is for the library.
    pub(super) fn link_common_site(&mut self, pool: &'static RuntimePool, index: u16) -> Result<Option<LinkedCall>> {
        match require(self.vm().options.links_common_sites).and_then(|()| self.attempt_site(pool, index)) {
            Ok(call) => Ok(Some(call)),
            Err(Stop::Thrown(thrown)) => Err(thrown),
            Err(Stop::Unusual) => Ok(None),
        }
    }

    fn attempt_site(&mut self, pool: &'static RuntimePool, index: u16) -> Attempt<LinkedCall> {
        let constants: &ConstantPool<'static> = &pool.file.pool;
        let dynamic = constants.dynamic_ref(index)?;
        let specifier = pool.bootstrap_method(dynamic.bootstrap_index).ok_or(Stop::Unusual)?;
        let Constant::MethodHandle(ReferenceKind::InvokeStatic, member) = constants.get(specifier.method_handle)?
        else {
            return Err(Stop::Unusual);
        };
        let bootstrap = constants.member_ref(member)?;
        require(bootstrap.tag == merapi_classfile::Tag::Methodref)?;
        let parameters =
            bootstrap.descriptor.strip_prefix(COMMON_PARAMETERS).and_then(|rest| rest.strip_suffix(RESULT));
        let arguments = specifier.arguments.clone().map(|index| constants.get(index));
        let site =
            Site { pool, dynamic, arguments: arguments.collect::<merapi_classfile::Result<Vec<_>>>()?.into_iter() };
        match (constants.class_name(bootstrap.class_index)?, bootstrap.name, parameters.ok_or(Stop::Unusual)?) {
            (
                LAMBDAS,
                b"metafactory",
                b"Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;",
            ) => self.link_lambda(site, false),
            (LAMBDAS, b"altMetafactory", b"[Ljava/lang/Object;") => self.link_lambda(site, true),
            (CONCATENATION, b"makeConcatWithConstants", b"Ljava/lang/String;[Ljava/lang/Object;") => {
                self.link_concatenation(site)
            }
            _ => Err(Stop::Unusual),
        }
    }

    /// Loads the classes of a descriptor in `user`, as making its `MethodType` would.
    pub(super) fn signature(&mut self, user: ClassRef, descriptor: &'static [u8]) -> Attempt<Signature> {
        // The library's own limits lie beyond this.
        const MAX_SLOTS: usize = 100;
        let types = MethodDescriptor(descriptor);
        require(types.parameter_slots() <= MAX_SLOTS)?;
        let parameters = types.parameters().map(|ty| self.accessible_class(user, ty)).collect::<Result<_>>()?;
        Ok(Signature { descriptor, parameters, result: self.accessible_class(user, types.result())? })
    }
}
