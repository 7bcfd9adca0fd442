//! The certificate that a host or a vCenter shows. It is only audited.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::name::Name;

use crate::settings::prelude::*;
use crate::vsphere::tls;

pub static CERTIFICATE: Resource = Resource {
    name: "certificate",
    kinds: &[Kind::VCenter, Kind::Esxi],
    manager: Manager::Object,
    source: Source::Gathered("certificate", |handle| Box::pin(gather(handle))),
    live: Live::OnDemand,
    layout: Layout::Fields,
    fields: &[
        Field::new("issuer", Type::AsHeld, "The parts of its issuer's name").audit_only(),
        Field::new("subject", Type::AsHeld, "The parts of its own name").audit_only(),
        Field::new("expires", Type::Text, "When it ends").audit_only(),
    ],
    own: &["*"],
    privileges: &["System.Read"],
    tasks: &["certificate"],
    read: |raw| {
        let parsed = hex::decode(raw.value.text.trim()).ok().and_then(|der| Certificate::from_der(&der).ok());
        let body = parsed.ok_or(ReadError::Unset("certificate that can be read"))?.tbs_certificate;
        let parts = |name: &Name| name.0.iter().flat_map(|it| it.0.iter()).map(|it| it.to_string().replace("\\,", ",")).collect();
        let expires = Setting::Text(body.validity.not_after.to_date_time().to_string());
        Ok(Entries::default().list("issuer", parts(&body.issuer)).list("subject", parts(&body.subject)).add("expires", Some(expires)).table())
    },
    context: &[],
    calls: |_, _| Err(Refusal::new("certificates are only audited; renew them in vCenter")),
    risk: |_, _| Risk::Disruptive,
    states: States::NotCaptured,
};

/// The certificate in DER, as hex. A host's property is PEM, one signed byte an element.
async fn gather(handle: &Handle<'_>) -> Result<Element, ReadError> {
    let der = if handle.moref.class == Kind::Esxi.class() {
        let bytes = handle.client.property(handle.moref, "config.certificate").await?.children;
        let pem = Vec::from_iter(bytes.iter().filter_map(|byte| byte.text.trim().parse::<i16>().ok()).map(|byte| byte as u8));
        CertificateDer::from_pem_slice(&pem).map(|der| der.to_vec()).unwrap_or_default()
    } else {
        let endpoint = handle.client.endpoint();
        let shown = tls::certificate(endpoint, &endpoint.trust).await;
        shown.map_err(|error| crate::vsphere::Error::Setup(format!("{error:#}")))?
    };
    Ok(Element::leaf("certificate", hex::encode(der)))
}
