//! Tests of float_mode.
