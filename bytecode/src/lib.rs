//! Translates stack bytecode to Merapi's register form.
