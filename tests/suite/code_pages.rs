//! Tests of code_pages.
