//! The usual case of every instruction, each written once and inlined into all the handlers that include it.

/// Defines steps that go on to the next instruction. A body that gives `None` must have changed nothing.
macro_rules! straight_steps {
    ($($(#[$doc:meta])* $name:ident $(<$($parameter:ident: $bound:path),*>)? |$registers:ident| $body:block)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name$(<$($parameter),*>(std::marker::PhantomData<($($parameter,)*)>))?;

        impl$(<$($parameter: $bound),*>)? $name$(<$($parameter),*>)? {
            #[inline(always)]
            fn attempt($registers: $crate::op::Registers) -> Option<()> {
                $body;
                Some(())
            }
        }

        impl$(<$($parameter: $bound),*>)? $crate::op::Step for $name$(<$($parameter),*>)? {
            #[inline(always)]
            fn run<Next: $crate::op::Chain>(registers: $crate::op::Registers) -> $crate::op::Exit {
                if Self::attempt(registers).is_some() { Next::go(registers.advanced()) } else { registers.slow() }
            }
        }
    )*};
}

pub(crate) mod arithmetic;
pub(crate) mod branches;
pub(crate) mod calls;
pub(crate) mod counting;
pub(crate) mod objects;
pub(crate) mod values;
