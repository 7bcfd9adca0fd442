//! The certificates of hosts. No connection uses one, so their key is no secret.

use std::sync::LazyLock;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rcgen::{CertificateParams, DistinguishedName, DnType, Issuer, KeyPair};

use crate::model::{Ref, Value, data};
use crate::world::World;

pub const ISSUER: &str = "vcenter.lab.test";
/// 1 January 2020 and 2045.
const START: i64 = 1_577_836_800;
const END: i64 = 2_366_841_600;

/// Ed25519 signs alike each time, so a simulator that comes back has the same certificates.
static KEY: LazyLock<KeyPair> = LazyLock::new(|| {
    const PKCS8: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
    let der = [&PKCS8[..], &[1; 32]].concat();
    KeyPair::from_pkcs8_der_and_sign_algo(&der.into(), &rcgen::PKCS_ED25519).expect("any 32 bytes are a key")
});

/// The API sends a certificate as a list of bytes. All hosts share these.
static BYTES: LazyLock<Vec<Value>> =
    LazyLock::new(|| (0..128).map(|byte: u8| Value::scalar("byte", byte.to_string())).collect());

/// The time that is this many days from now, if a certificate can end then.
pub fn in_days(days: i64) -> Option<DateTime<Utc>> {
    let time = Utc::now().checked_add_signed(chrono::TimeDelta::try_days(days)?)?;
    (0..=i64::from(u32::MAX)).contains(&time.timestamp()).then_some(time)
}

pub fn end_at(params: &mut CertificateParams, end: DateTime<Utc>) {
    params.not_after = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(end.timestamp().unsigned_abs());
}

/// Gives a host a new certificate from the organisation `issuer`.
pub fn issue(world: &mut World, host: &Ref, issuer: &str, end: Option<DateTime<Utc>>) {
    let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap_or_default();
    let (name, end) = (world.get(host, "name").text().to_owned(), at(end.map_or(END, |end| end.timestamp())));
    let named = |common: &str, organisation: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, common);
        params.distinguished_name.push(DnType::OrganizationName, organisation);
        params
    };
    let mut params = named(&name, "VMware");
    params.not_before = rcgen::date_time_ymd(2020, 1, 1);
    end_at(&mut params, end);
    let signed = params.signed_by(&*KEY, &Issuer::new(named("CA", issuer), &*KEY));
    let pem = signed.expect("any text is a name").pem();
    world.set(host, "config.certificate", Value::list(pem.bytes().map(|byte| &BYTES[usize::from(byte)])));
    let status = match (end - Utc::now()).num_hours() {
        _ if end < Utc::now() => "expired",
        ..720 => "expirationImminent",
        _ => "good",
    };
    if let Some(extras) = world.extras.get_mut(host) {
        extras.certificate = data!("HostCertificateManagerCertificateInfo" {
            issuer: format!("O={issuer},CN=CA"), notBefore: at(START), notAfter: end,
            subject: format!("O=VMware,CN={name}"), status: status,
        });
    }
}
