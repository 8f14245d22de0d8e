//! Computes the crate's *stamp*, a hash of its sources, by which an object file from another build is recognised.

fn main() -> std::io::Result<()> {
    scriptlift_stamp::emit()
}
