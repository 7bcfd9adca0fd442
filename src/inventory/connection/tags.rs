//! A connection's poll of all tags, from which objects get their grains.

use std::convert::Infallible;
use std::time::Instant;

use super::Connection;
use crate::vsphere::{Error, tags};

impl Connection<'_> {
    /// The outer error is for a list of tags that cannot be believed, and the inner for one that cannot be read.
    async fn read_tags(&self) -> Result<Result<(), Error>, Error> {
        let began = Instant::now();
        let read = self.vcenter.read_tags(self.client, false).await;
        *self.vcenter.tags_polled.lock() = Some((began, read.0.is_ok()));
        match read {
            (_, true) if self.inventory.config.uses_tags() => Err(tags::none_visible()),
            (tags, _) => Ok(tags.map(|tags| self.view.lock().tree.set_tags(tags))),
        }
    }

    /// Without tags, objects keep those last known; unless tags choose the objects, which must not be guessed.
    pub(super) async fn first_tags(&self, is_vcenter: bool) -> Result<(), Error> {
        let unreadable = |error| format!("cannot read the tags of vCenter {}: {error}", self.vcenter.name);
        match if is_vcenter { self.read_tags().await? } else { Ok(()) } {
            Err(error) if self.inventory.config.uses_tags() => {
                return Err(Error::Setup(format!(
                    "{}; the engine's options choose objects by tag",
                    unreadable(error)
                )));
            }
            Err(error) => self.inventory.warn_once(unreadable(error)),
            Ok(()) => {}
        }
        Ok(())
    }

    pub(super) async fn poll_tags(&self) -> Result<Infallible, Error> {
        loop {
            tokio::time::sleep(self.inventory.config.tags_interval).await;
            match self.read_tags().await? {
                Ok(()) if self.view.lock().between_replies => self.commit(Vec::new(), false),
                Ok(()) => {}
                Err(error) => self
                    .inventory
                    .warn_once(format!("cannot read the tags of vCenter {}: {error}", self.vcenter.name)),
            }
            self.vcenter.tags_wanted.notify_one();
        }
    }
}
