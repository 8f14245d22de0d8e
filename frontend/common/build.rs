//! Stamps the crate, so that an object file can be told to be for other sources.

fn main() -> std::io::Result<()> {
    scriptlift_stamp::emit()
}
