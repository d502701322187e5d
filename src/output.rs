//! Standard output, where a result that did not arrive whole must not pass for one that did.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::fd::AsFd,
    process::ExitCode,
};

use crate::input::os_reason;

/// Gives `status`, or 2 if `text` could not be written.
pub fn print(text: impl AsRef<[u8]>, status: ExitCode) -> ExitCode {
    match write(text.as_ref()) {
        // A reader that has gone away, such as `head`, does not change the verdict.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let reason = os_reason(&error);
            let _ = writeln!(
                io::stderr(),
                "error: The output is missing or cut short: {reason}."
            );
            ExitCode::from(2)
        }
        _ => status,
    }
}

fn write(bytes: &[u8]) -> io::Result<()> {
    // `Stdout` itself keeps quiet about a descriptor that is not open for writing.
    let mut file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    file.write_all(bytes)?;
    // A network file system may say only now that it is full. A pipe has nothing to sync.
    match file.sync_data() {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            ) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}
