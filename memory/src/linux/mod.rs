//! What is particular to Linux: virtual memory, and the limits of the machine or container.

mod machine;
mod mapping;

pub use machine::{Machine, thread_cpu_time};
pub use mapping::{HUGE_PAGE_BYTES, Mapping, PAGE_BYTES, Table, Zeroable};
