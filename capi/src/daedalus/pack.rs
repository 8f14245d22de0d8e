//! Daedalus: Gothic's archives.
