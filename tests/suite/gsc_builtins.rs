//! Tests of gsc_builtins.
