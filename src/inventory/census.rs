//! Checks what vCenter's updates leave out, since a reply can look complete and not be.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt};

use crate::vsphere::{Client, Error, MoRef, decode_name};

/// Calls at once. A whole datacenter can go while we are away, and jobs need their share.
const AT_ONCE: usize = 8;

/// Objects that the updates have yet to report.
pub(super) type Awaited = HashSet<MoRef>;

/// Fails unless vCenter says of each object that it no longer exists, or that the account may not see it.
pub(super) async fn confirm_gone(client: &Client, objects: Awaited) -> Result<(), Error> {
    let check = async |object: MoRef| {
        let name = match object.class.ends_with("Manager") {
            true => Ok(object.id),
            false => client.property(&object, "name").await.map(|name| decode_name(&name.text)),
        };
        match name {
            Ok(name) => Err(Error::Reply(format!("its inventory leaves out {name}"))),
            Err(error) if error.is("ManagedObjectNotFound") || error.is("NoPermission") => Ok(()),
            Err(error) => Err(error),
        }
    };
    futures::stream::iter(objects).map(Ok).try_for_each_concurrent(AT_ONCE, check).await
}
