//! Tests of runaway.
