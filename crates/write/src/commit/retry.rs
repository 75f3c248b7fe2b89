//! The commit loop. It tries again only when the catalog says that the last attempt had no effect.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nilas_catalog::{Commit, Outcome};

use crate::metadata::Document;
use crate::settings::Settings;
use crate::transaction::{Defines, Loaded, read};
use crate::{Error, ErrorKind, Result, Transaction};

/// How long a wait may keep a cancel waiting.
const NAP: Duration = Duration::from_millis(50);

impl Transaction {
    /// Commits what `edit` makes of a copy of the newest metadata. The files of an attempt that loses are removed.
    pub(crate) fn retry<T>(&self, mut edit: impl FnMut(&Loaded, &mut Document) -> Result<T>) -> Result<T> {
        let (retries, start) = (Settings(&self.base.document).retries().unwrap_or_default(), Instant::now());
        let (mut head, mut attempts) = (Cow::Borrowed(&self.base), 0u32);
        loop {
            let (mark, mut next) = (self.workspace.mark(), head.document.clone());
            let lost = match edit(&head, &mut next) {
                Ok(done) => match self.attempt(&next)? {
                    None => return Ok(done),
                    Some(lost) => lost.to_string(),
                },
                // An expiry removes the manifests of a snapshot as soon as it is no longer the newest.
                Err(error) if error.kind() == ErrorKind::Io && self.has_moved(&head) => error.to_string(),
                Err(error) => return Err(error),
            };
            self.workspace.discard(mark);
            if let Some(defines) = self.defines {
                return Err(self.target.taken(defines == Defines::NewOrReplaced));
            }
            attempts += 1;
            if attempts > retries.count || start.elapsed() > Duration::from_millis(retries.total) {
                return Err(Error::conflict(format!("came first in each of {attempts} attempts ({lost})")));
            }
            // Writers that collided must not wake together.
            let longest = (retries.min_wait << attempts.min(20)).min(retries.max_wait).max(retries.min_wait);
            self.wait(Duration::from_millis(rand::random_range(retries.min_wait..=longest)))?;
            head = Cow::Owned(self.reload()?);
        }
    }

    /// `None` if it is committed, or else why another writer won.
    fn attempt(&self, next: &Document) -> Result<Option<nilas_catalog::Error>> {
        self.workspace.check_cancelled()?;
        if next.updates.is_empty() {
            self.owns_table.store(false, Relaxed);
            return Ok(None);
        }
        let (metadata, outdated) = next.render();
        // Metadata that cannot be read could never be mended.
        read(&metadata, next.location(), &self.workspace)
            .map_err(|error| Error::invalid(format!("the change would leave the table unreadable: {error}")))?;
        let commit = Commit {
            base: next.base.as_deref(),
            requirements: &next.requirements,
            updates: &next.updates,
            metadata: &metadata,
        };
        let result = match self.target.catalog.commit(&self.target.namespace, &self.target.name, commit) {
            Outcome::Conflict(lost) => {
                // A table that another writer has written is no longer ours to drop.
                self.owns_table.store(false, Relaxed);
                return Ok(Some(lost));
            }
            Outcome::Refused(error) => return Err(error.into()),
            Outcome::Unknown(error) => Err(Error::new(
                ErrorKind::Unknown,
                format!(
                    "it is unknown whether the commit took effect, so none of its files was deleted; look at the table before trying again: {error}"
                ),
            )),
            Outcome::Committed(_) => {
                // The commit stands whether or not they can be removed.
                outdated.iter().for_each(|file| drop(self.storage().delete(file)));
                Ok(None)
            }
        };
        self.workspace.keep();
        self.owns_table.store(false, Relaxed);
        result
    }

    fn has_moved(&self, head: &Loaded) -> bool {
        self.defines.is_none() && self.reload().is_ok_and(|now| now.document.base != head.document.base)
    }

    fn wait(&self, mut left: Duration) -> Result<()> {
        while !left.is_zero() {
            self.workspace.check_cancelled()?;
            std::thread::sleep(left.min(NAP));
            left = left.saturating_sub(NAP);
        }
        Ok(())
    }
}
