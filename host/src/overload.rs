//! Chooses among the methods of one name by the arguments, as the Java compiler would (JLS 15.12.2).

use merapi_classloader::{ClassRef, LinkError, MethodRef};
use merapi_natives::values::widen;
use merapi_runtime::{Result, Thread, Value};

use crate::value::Typed;

/// Whether `selector`, a name that may be followed by a descriptor or its start, names `method`.
pub(crate) fn selects(selector: &str, method: MethodRef) -> bool {
    let rest = selector.as_bytes().strip_prefix(method.name());
    rest.is_some_and(|descriptor| method.descriptor().0.starts_with(descriptor))
}

/// A method that the arguments can be passed to.
pub(crate) struct Choice {
    pub(crate) method: MethodRef,
    /// The arguments, as the method takes them.
    pub(crate) values: Vec<Value>,
    parameters: Vec<ClassRef>,
    boxes: bool,
}

impl Choice {
    fn of(thread: &mut Thread, method: MethodRef, arguments: &[Typed]) -> Result<Option<Self>> {
        if method.descriptor().parameters().count() != arguments.len() {
            return Ok(None);
        }
        let mut choice = Self { method, values: Vec::new(), parameters: Vec::new(), boxes: false };
        for (ty, argument) in method.descriptor().parameters().zip(arguments) {
            let parameter = thread.load_type(method.class.loader, ty)?;
            let Some(value) = argument.assign(thread, parameter)? else { return Ok(None) };
            choice.boxes |= parameter.is_primitive() != matches!(argument, Typed::Primitive(..));
            choice.values.push(value);
            choice.parameters.push(parameter);
        }
        Ok(Some(choice))
    }

    /// Public methods come before the others, and then those that need no boxing.
    fn rank(&self) -> (bool, bool) {
        (!self.method.is_public(), self.boxes)
    }

    fn is_as_specific_as(&self, other: &Self) -> bool {
        self.parameters.iter().zip(&other.parameters).all(|(own, other)| match own.is_primitive() {
            true => widen(own.basic_type(), 0, other.basic_type()).is_some(),
            false => own.is_subtype_of(other),
        })
    }
}

/// The most specific of `methods` that `selector` names and the arguments fit. Throws `NoSuchMethodError`.
pub(crate) fn choose(
    thread: &mut Thread,
    class: ClassRef,
    methods: impl Iterator<Item = MethodRef>,
    selector: &str,
    arguments: &[Typed],
) -> Result<Choice> {
    let named: Vec<MethodRef> = methods.filter(|&method| selects(selector, method)).collect();
    let mut choices = Vec::new();
    for &method in &named {
        choices.extend(Choice::of(thread, method, arguments)?);
    }
    let best_rank = choices.iter().map(Choice::rank).min();
    choices.retain(|choice| Some(choice.rank()) == best_rank);
    if let Some(best) = choices.iter().position(|choice| choices.iter().all(|other| choice.is_as_specific_as(other))) {
        return Ok(choices.swap_remove(best));
    }
    let (problem, listed) = match choices.is_empty() {
        true => ("does not exist", named),
        false => ("is ambiguous; add a descriptor to the name", choices.iter().map(|choice| choice.method).collect()),
    };
    let given: Vec<String> = arguments.iter().map(|argument| argument.type_name(thread)).collect();
    let listed: String = listed.iter().map(|method| format!("\n  candidate: {method}")).collect();
    Err(thread.raise(LinkError::no_such_method(format!("{class}.{selector}({}) {problem}{listed}", given.join(", ")))))
}
