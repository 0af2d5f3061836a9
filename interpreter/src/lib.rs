//! A threaded interpreter over the register form.
