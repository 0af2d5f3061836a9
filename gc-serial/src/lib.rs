//! The Serial and Serial Old collectors.
