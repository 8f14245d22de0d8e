//! Tests of gsc_errors.
