//! Hashes the crate's sources into `SOURCE_STAMP`, so that an object file from a different build is refused.

fn main() -> std::io::Result<()> {
    scriptlift_stamp::emit()
}
