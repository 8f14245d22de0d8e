//! Progress bars on standard error, if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Returns a progress bar of `length` steps. It is drawn on standard error, and only if that is a terminal.
pub(super) fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed} {msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(length).with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

/// Returns a progress indicator for work of unknown length.
#[cfg(feature = "compiler")]
pub(super) fn spinner(message: &'static str) -> ProgressBar {
    bar(0).with_style(ProgressStyle::default_spinner()).with_message(message)
}
