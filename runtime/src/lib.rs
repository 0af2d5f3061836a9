//! Threads, safepoints, handles, monitors, exceptions and class initialisation.
