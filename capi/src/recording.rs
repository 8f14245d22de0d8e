//! Records a machine in a file, for `scriptlift replay`.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use scriptlift::RecordError;

use crate::borrowed::sl_string;
use crate::handle::{each_vm, sl_machine};
use crate::status::{Failure, SL_ERROR_BUSY, SL_ERROR_IO, sl_status};

/// A file that is created by the first write. A recording that is refused thus leaves any file of that name as it was.
struct LogFile {
    path: PathBuf,
    file: Option<File>,
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        };
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::create(&self.path).map_err(named)?),
        };
        file.write(bytes).map_err(named)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        let status =
            if matches!(error, RecordError::Write(_)) { SL_ERROR_IO } else { SL_ERROR_BUSY };
        Self::new(status, error)
    }
}

/// Starts to record all that the host does with a machine, for `scriptlift replay`. Any file at
/// `path` is replaced. The recording begins with the machine's whole state, so it holds the game's
/// data.
///
/// A recording cannot start in a callback, or while another is in progress. A later write error
/// ends the recording, and `sl_stop_recording` reports it.
#[unsafe(no_mangle)]
pub extern "C" fn sl_record(machine: Option<&sl_machine>, path: sl_string) -> sl_status {
    each_vm!(machine, |view| Ok(view
        .store_mut()?
        .record(LogFile { path: path.path()?, file: None })?))
}

/// Ends any recording, as freeing the machine does. Fails if some of the recording could not be
/// written.
#[unsafe(no_mangle)]
pub extern "C" fn sl_stop_recording(machine: Option<&sl_machine>) -> sl_status {
    each_vm!(machine, |view| Ok(view.store_mut()?.stop_recording()?))
}
