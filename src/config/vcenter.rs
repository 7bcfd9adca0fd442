//! One entry under `vcenters`.

use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use secrecy::SecretString;
use serde_json::Value;

use crate::input::{self, Fields, Result};
use crate::invalid;
use crate::vsphere::Endpoint;
use crate::vsphere::tls::{Thumbprint, Trust};

pub const OPTIONS: &[&str] = &[
    "host",
    "user",
    "password",
    "password_file",
    "thumbprint",
    "ca_file",
    "verify_ssl",
    "read_only",
    "max_calls",
    "timeout",
];

#[derive(Clone, Debug)]
pub enum PasswordSource {
    Plain(SecretString),
    File(PathBuf),
    Sdb(String),
}

#[derive(Debug)]
pub struct VCenter {
    pub name: String,
    /// A mistake here keeps this vCenter down, and the others working.
    pub access: Result<(Endpoint, PasswordSource)>,
}

impl VCenter {
    pub(super) fn parse(name: &str, block: &Value) -> Result<Self> {
        let name = name.trim().to_lowercase();
        if !is_name(&name) {
            return Err(invalid!(
                "the name '{name}' goes into ids; use up to 40 letters, digits, '.', '_' or '-'"
            ));
        }
        let access = access(block).map_err(|error| invalid!("vcenters: {name}: {error}"));
        Ok(Self { name, access })
    }
}

pub(super) fn is_name(name: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    (1..=40).contains(&name.trim().len()) && name.trim().chars().all(fits)
}

fn access(block: &Value) -> Result<(Endpoint, PasswordSource)> {
    // Nothing here may quote a value that could be, or hold, the password.
    let block =
        block.as_object().ok_or_else(|| invalid!("indent `host`, `user` and the rest below the name"))?;
    let fields = Fields::new(block, OPTIONS, "an option of a vCenter")?;
    let password = fields.get("password", |value| match value.as_str() {
        Some(uri) if uri.starts_with("sdb://") => Ok(PasswordSource::Sdb(uri.into())),
        Some(password) => Ok(PasswordSource::Plain(password.into())),
        None => Err(invalid!("YAML did not read it as text; put it in quotes")),
    })?;
    let password = match (password, fields.get("password_file", path)?) {
        (Some(password), None) => password,
        (None, Some(path)) => PasswordSource::File(path),
        _ => return Err(invalid!("give exactly one of `password` and `password_file`")),
    };
    let endpoint = Endpoint {
        url: fields.need("host", url)?,
        user: fields.need("user", input::text)?.trim().to_owned(),
        trust: trust(&fields)?,
        read_only: fields.get("read_only", input::flag)?.unwrap_or(false),
        max_calls: fields.get("max_calls", |value| input::integer_in(value, 1..=256))?.unwrap_or(32) as usize,
        timeout: fields.get("timeout", super::interval)?.unwrap_or(Duration::from_secs(60)),
    };
    Ok((endpoint, password))
}

/// A relative path would depend on the folder in which the master was started.
pub(super) fn path(value: &Value) -> Result<PathBuf> {
    let path = value.as_str().map(|path| PathBuf::from(path.trim())).filter(|path| path.is_absolute());
    path.ok_or_else(|| invalid!("give the full path, starting with /"))
}

fn url(value: &Value) -> Result<Url> {
    // YAML reads `[::1]` as a list, and `host:` above indented options as a map that holds the password.
    let host =
        input::text(value).map_err(|_| invalid!("give one name or address, in quotes if it has brackets"))?;
    let host = host.trim();
    if host.contains('@') {
        return Err(invalid!("it must not hold a login; use `user` and `password_file`"));
    }
    let full = match host {
        _ if host.contains("://") => host.to_owned(),
        _ if host.parse::<Ipv6Addr>().is_ok() => format!("https://[{host}]"),
        _ => format!("https://{host}"),
    };
    let url = Url::parse(&full).and_then(|url| url.join("/sdk"));
    match url {
        Ok(url) if url.scheme() == "https" => Ok(url),
        Ok(_) => Err(invalid!("'{host}' would send the password in the clear; use https")),
        Err(error) => Err(invalid!(
            "'{host}' is not a host, host:port or URL ({error}); write it as vc.example.com, 192.0.2.1:8443 or \"[2001:db8::1]:8443\""
        )),
    }
}

fn trust(fields: &Fields) -> Result<Trust> {
    let thumbprint = fields.get("thumbprint", |value| Thumbprint::parse(&input::text(value)?))?;
    match (thumbprint, fields.get("ca_file", path)?, fields.get("verify_ssl", input::flag)?.unwrap_or(true)) {
        (None, None, true) => Ok(Trust::SystemRoots),
        (None, None, false) => Ok(Trust::Anything),
        (Some(thumbprint), None, true) => Ok(Trust::Thumbprint(thumbprint)),
        (None, Some(path), true) => Ok(Trust::CaFile(path)),
        _ => Err(invalid!("give only one of `thumbprint`, `ca_file` and `verify_ssl: false`")),
    }
}
