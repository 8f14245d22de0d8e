//! Tests of vdfs.
