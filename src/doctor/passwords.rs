//! Password files that anybody on the master can read or replace.

use std::os::unix::fs::PermissionsExt;

use super::{Level, Report};
use crate::config::{Config, PasswordSource};

const OTHERS_READ_OR_WRITE: u32 = 0o006;

/// A file that is missing is named by the login.
pub(super) fn examine(config: &Config, report: &mut Report) {
    for vcenter in &config.vcenters {
        if let Ok((_, PasswordSource::File(path))) = &vcenter.access
            && let Ok(mode) = path.metadata().map(|file| file.permissions().mode() & 0o777)
            && mode & OTHERS_READ_OR_WRITE != 0
        {
            let (name, path) = (&vcenter.name, path.display());
            let text = format!(
                "{name}: {path} has mode {mode:04o}, so it is open to every user; run `chmod 600` on it"
            );
            report.add(Level::Problem, "password_file", text);
        }
    }
}
