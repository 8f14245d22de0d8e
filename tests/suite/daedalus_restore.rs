//! Tests of daedalus_restore.
