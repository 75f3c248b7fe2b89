//! Writes local files so that they appear whole or not at all, and stay after a crash.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The mode of any new file, before the umask.
const USUAL_MODE: u32 = 0o666;

const BUFFER_BYTES: usize = 256 << 10;

/// A file under a hidden name beside its target. Dropping it removes it.
pub(crate) struct Draft {
    pub(crate) file: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl Draft {
    /// Makes any missing folders. A file that will be replaced passes on its permissions, and a link is followed.
    pub(crate) fn new(path: &str) -> io::Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let replaced = fs::metadata(&target).ok();
        if path.ends_with('/') || replaced.as_ref().is_some_and(|replaced| !replaced.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        make_folder(folder_of(&target))?;
        let mut name = tempfile::Builder::new();
        name.prefix(".nilas-").suffix(".tmp").permissions(Permissions::from_mode(USUAL_MODE));
        let file = name.tempfile_in(folder_of(&target)).map_err(|error| io::Error::from(error.kind()))?;
        replaced.map_or(Ok(()), |replaced| file.as_file().set_permissions(replaced.permissions()))?;
        Ok(Self { file: BufWriter::with_capacity(BUFFER_BYTES, file), target })
    }

    /// Gives the file its name.
    pub(crate) fn publish(mut self) -> io::Result<()> {
        self.file.flush()?;
        let (file, _) = self.file.into_parts();
        file.as_file().sync_all()?;
        file.persist(&self.target).map_err(|failed| failed.error)?;
        sync(folder_of(&self.target))
    }
}

/// Removes a file, if it is there.
pub(crate) fn delete(path: &str) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn make_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(|made| sync(folder_of(made)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
