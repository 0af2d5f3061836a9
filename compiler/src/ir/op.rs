//! The operations of the SSA form.

use borsh::{BorshDeserialize, BorshSerialize};
use merapi_bytecode::{BinaryOp, Cond, Conversion, Slot, Type};
use merapi_classloader::{ClassRef, MethodRef};

/// A question about one or two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// Compares two values of one kind.
    Compare(Cond),
    /// Whether the first integer is below the second, both taken as unsigned.
    Below,
    /// Whether an object is an instance of the class; null is not.
    InstanceOf(ClassRef),
    /// Whether an object is null or an instance of the class.
    CastsTo(ClassRef),
    /// Whether an object, which is not null, is an instance of the class.
    Extends(ClassRef),
    /// Whether an object, which is not null, has exactly this class.
    HasClass(ClassRef),
    /// Whether an array can hold a value.
    CanHold,
    /// Whether an object's class has a finalizer.
    HasFinalizer,
    /// Whether the class's initialiser has finished.
    IsInitialized(ClassRef),
    /// Whether the stack has room, and nobody waits for this thread to stop.
    MayProceed,
    /// Whether an access to a mapped file has faulted. Unlike any other, its answer changes.
    HasFaulted,
}

/// An exception that the VM makes, from the operands of the test that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// `NullPointerException`.
    Null,
    /// `ArrayIndexOutOfBoundsException`, from an index and a length.
    Bounds,
    /// `ClassCastException`, from an object.
    Cast(ClassRef),
    /// `ArrayStoreException`, from an array and a value.
    Store,
    /// `ArithmeticException`.
    DivisionByZero,
}

/// Why control leaves compiled code other than by returning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The instruction throws a new exception.
    Fault(Fault),
    /// The instruction throws the operand.
    Throw,
    /// The operand is thrown on to the caller: this frame's handlers have had their turn.
    Unwind,
    /// The instruction had never run when the method was compiled.
    Unreached,
    /// A guess about the instruction was wrong.
    Surprise,
    /// A check that was moved out of a loop, as this much hoisting allows, has failed.
    HoistedCheck(Hoisting),
    /// A case that is left to the interpreter for good.
    Rare,
    /// The thread has run so many rounds of loops in counting code that it is time for a sample.
    ManyRounds,
    /// [`Test::MayProceed`] failed on entry.
    Entry,
}

/// Which checks may be moved before a loop. Each failure lowers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Hoisting {
    /// None.
    Nothing,
    /// Those that every round makes.
    Certain,
    /// Also those that many rounds make, and guesses.
    #[default]
    Likely,
}

/// Where in memory an access goes. The first operand is an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// At a fixed offset.
    Field(u32),
    /// At the array index in the second operand.
    Element,
    /// At the `long` byte offset in the second operand.
    Offset,
    /// Likewise, but the object may be null, and then the offset is an address.
    Raw,
}

/// How an access is ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// It may be merged with others, and moved.
    Plain,
    /// A store into an object that no safepoint has seen yet, which may need no barrier.
    Initializing,
    /// An acquiring load or a releasing store.
    Ordered,
    /// A sequentially consistent store.
    Volatile,
    /// A load of a referent.
    Weak,
}

/// A load or store. A stored value is the last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Where it goes.
    pub place: Place,
    /// What is there.
    pub ty: Type,
    /// How it is ordered.
    pub order: Order,
    /// For a field, a number that only the fields of its declaring class have; else 0.
    pub owner: u32,
    /// It is a field that only constructors change.
    pub is_final: bool,
}

/// A sequentially consistent update of a [`Place::Raw`], which gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    /// Stores the last operand if the one before it is there.
    CompareExchange,
    /// Stores the last operand.
    Swap,
    /// Adds the last operand.
    Add,
}

/// A pure function that a CPU has an instruction for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after the library's methods")]
pub enum Math {
    Abs,
    Min,
    Max,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    Fma,
    BitCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBytes,
    RotateLeft,
    RotateRight,
    MultiplyHigh,
    UnsignedMultiplyHigh,
    /// The same bits as another kind.
    Reinterpret,
}

/// A routine in Rust that neither collects nor throws. An offset is in bytes from the start of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Copies all the references of one array to another of the same class and length: source, destination.
    CopyReferences,
    /// Moves bytes between checked places: source, offset, destination, offset, count.
    MoveBytes,
    /// Whether two byte arrays of one length hold the same.
    SameBytes,
    /// `String.compareTo` for two arrays of Latin-1.
    CompareBytes,
}

/// What a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Exactly this method.
    Direct(MethodRef),
    /// The receiver's version of a class's method.
    Virtual(MethodRef),
    /// The receiver's version of an interface's method.
    Interface(MethodRef),
    /// The method whose address is the last operand. It has this one's result, and takes the other operands.
    Indirect(MethodRef),
    /// For this native method, the C function that is the first operand. A reference is passed as a local reference.
    C(MethodRef),
    /// The runtime, to initialise a class.
    Initialize(ClassRef),
    /// The runtime, to make nested arrays of these lengths.
    NewMultiArray(ClassRef),
    /// The runtime, to make an exception.
    NewFault(Fault),
}

/// An operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A number's bits, sign-extended, or null. It belongs to no block.
    Const(i64),
    /// The object with this number in [`Unit::objects`](crate::Unit::objects). It belongs to no block.
    Object(u32),
    /// The argument in this slot or, when a running loop is entered, whatever the interpreter has there.
    Parameter(Slot),
    /// One operand for each predecessor.
    Phi,
    /// Its operand, of which more is known. The first pass removes it.
    Refine,
    /// What `valueOf` gives for a number, in the class that has this field for it. Then come the cache and its length.
    Box(ClassRef, Access),
    /// Arithmetic. A divisor is not zero.
    Binary(BinaryOp),
    /// Negation.
    Negate,
    /// A numeric conversion.
    Convert(Conversion),
    /// -1, 0 or 1; the given value if unordered.
    Compare(i8),
    /// 1 if the test holds, else 0.
    Flag(Test),
    /// The third operand if the test holds for the first two, else the fourth.
    Select(Test),
    /// A pure function.
    Math(Math),
    /// An array's length.
    Length,
    /// The mirror of an object's class.
    MirrorOf,
    /// An object's identity hash, or 0 if it has none yet.
    IdentityHash,
    /// The current `Thread`.
    CurrentThread,
    /// The thread's `JNIEnv`, or 0 while it may not call C directly.
    DirectEnv,
    /// The 64 bits at this address in the VM.
    Word(usize),
    /// Takes the pending exception.
    Caught,
    /// Reads memory.
    Load(Access),
    /// Writes memory.
    Store(Access),
    /// Updates memory atomically.
    Update(Update, Type),
    /// Keeps accesses from crossing; with `true`, even a store followed by a load.
    Fence(bool),
    /// Allocates an instance.
    New(ClassRef),
    /// Allocates an array of this array class, or throws if the length is negative.
    NewArray(ClassRef),
    /// Locks an object.
    Lock,
    /// Unlocks an object.
    Unlock,
    /// Lets a pending stop happen.
    Poll,
    /// Adds to the 32-bit counter at this address.
    Count(usize, u32),
    /// Adds one to the thread's count of loop rounds, and gives the sum.
    CountRound,
    /// Keeps its operand reachable up to here.
    KeepAlive,
    /// Starts a block with a state, so that escape analysis can allocate there.
    Checkpoint,
    /// Leaves unless the test gives this answer.
    Guard(Test, bool, Reason),
    /// Calls; may collect and throw.
    Call(Callee),
    /// Calls a routine.
    Leaf(Routine),
    /// Tries the [`LeafFn`](merapi_runtime::parts::LeafFn) at this address, and gives 0 if it declined. It changes no
    /// memory if the flag is set.
    Shortcut(usize, bool),
    /// The result of the short cut that has just been taken.
    ShortcutResult,
    /// Runs the graph's kernel with this number: first index, end, each input, and a reduction's first value.
    Vectorized(u32),
    /// Goes to the only successor.
    Jump,
    /// Goes to the first successor if the test holds, else to the second.
    Branch(Test),
    /// Goes where the graph's switch with this number sends the operand.
    Switch(u32),
    /// Goes to the second successor if the call before it threw, else to the first.
    Catch,
    /// Returns its operand, if it has one.
    Return,
    /// Leaves.
    Exit(Reason),
}

impl Op {
    /// Whether the result depends on the operands alone.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(self, Binary(_) | Negate | Convert(_) | Compare(_) | Flag(_) | Select(_) | Math(_) | Length | MirrorOf)
    }

    /// Whether it may be dropped if nothing uses its result.
    pub fn is_removable(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.order == Order::Plain,
            Call(callee) => matches!(callee, Callee::NewFault(_)),
            Parameter(_) | Phi | Refine | Box(..) | IdentityHash | CurrentThread | New(_) => true,
            _ => self.is_pure(),
        }
    }

    /// Whether objects may move before it is done.
    pub fn is_safepoint(self) -> bool {
        matches!(self, Op::Call(_) | Op::New(_) | Op::NewArray(_) | Op::Lock | Op::Poll)
    }

    /// Whether it is a constant.
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_))
    }
}

impl Fault {
    /// The name of the exception's class.
    pub fn class_name(self) -> &'static str {
        match self {
            Fault::Null => "java/lang/NullPointerException",
            Fault::Bounds => "java/lang/ArrayIndexOutOfBoundsException",
            Fault::Cast(_) => "java/lang/ClassCastException",
            Fault::Store => "java/lang/ArrayStoreException",
            Fault::DivisionByZero => "java/lang/ArithmeticException",
        }
    }
}

impl Callee {
    /// The method that says what a call of Java code or of C gives.
    pub fn declared(self) -> Option<MethodRef> {
        match self {
            Callee::Direct(method)
            | Callee::Virtual(method)
            | Callee::Interface(method)
            | Callee::Indirect(method)
            | Callee::C(method) => Some(method),
            _ => None,
        }
    }
}

impl Access {
    /// Stands for how often an object that was never allocated is locked.
    pub const LOCK_DEPTH: Access = Access::new(Place::Field(0), Type::Int, Order::Plain);

    /// An access that is not known to be to a declared field.
    pub const fn new(place: Place, ty: Type, order: Order) -> Access {
        Access { place, ty, order, owner: 0, is_final: false }
    }
}
