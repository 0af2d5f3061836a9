//! The VM's own lines on standard output.

/// As `println!`, but a closed pipe or a full disk loses the line rather than ending the program.
#[macro_export]
macro_rules! log_line {
    ($($line:tt)+) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($line)+);
    }};
}
