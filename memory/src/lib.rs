//! Merapi's object model and the interfaces of its collectors.
