//! In saltext.vmware, the `name` of a lockdown or maintenance state is the host that it is for. An SLS written
//! so must not reach every host, and one whose `name` is only a title must not be skipped.

use std::net::IpAddr;

use super::Name;
use crate::input;
use crate::inventory::short_name;
use crate::states::{Finding, Result, Seen, State, Want};

#[derive(Default)]
pub struct ForHost {
    /// In lower case. With none, it is for every host.
    names: Option<Vec<String>>,
    is_list: bool,
    is_explicit: bool,
}

impl ForHost {
    pub fn new(name: &Name) -> Result<Self> {
        let is_list = name.value.is_array();
        let names = if is_list { input::list(name.value)? } else { vec![name.text.into()] };
        let names = names.iter().map(|name| name.trim().to_lowercase()).collect();
        Ok(Self { names: Some(names), is_list, is_explicit: name.is_explicit })
    }

    /// Why the state is not for this host, if it is not. An error where that cannot be told.
    pub fn skips(&self, seen: &Seen) -> Result<Option<String>> {
        let Some(names) = &self.names else { return Ok(None) };
        let (own, id) = (seen.object.profile().name.to_lowercase(), seen.object.id());
        if names.iter().any(|name| *name == own || *name == id || Some(name.as_str()) == short_name(&own)) {
            return Ok(None);
        }
        let reason = format!(
            "Nothing was done: `name` is the host {}, not this one. For every host, use a name with a space in it",
            input::join(names)
        );
        let [name] = names.as_slice() else { return Ok(Some(reason)) };
        let is_address = name.parse::<IpAddr>().is_ok();
        let is_dotted =
            name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) && name.contains('.');
        let in_known_domain =
            name.split_once('.').is_some_and(|(_, domain)| seen.inventory.is_host_domain(domain));
        if self.is_list
            || seen.inventory.is_host_name(name)
            || (is_dotted && in_known_domain)
            || (is_address && self.is_explicit)
        {
            return Ok(Some(reason));
        }
        let ends_in_letters =
            name.rsplit('.').next().is_some_and(|last| last.chars().all(|c| c.is_ascii_alphabetic()));
        let looks_like_host = is_address || (is_dotted && ends_in_letters && name.matches('.').count() > 1);
        if looks_like_host || (self.is_explicit && !name.contains(' ')) {
            return Err(format!(
                "nothing was done: `name` may be meant as a host, and no host is called {name}. Correct it; or for every \
                 host, use a name with a space in it"
            )
            .into());
        }
        Ok(None)
    }

    /// Compares `wants`, if they are meant for this host.
    pub fn compare(&self, seen: &Seen, wants: Vec<Want>) -> Result<Finding> {
        match self.skips(seen)? {
            None => wants.compare(seen),
            skipped => Ok(Finding { skipped, ..Finding::default() }),
        }
    }
}
