//! Gothic's archives.
