//! Tests of daedalus_faults.
