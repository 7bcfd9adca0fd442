//! Decides whether a server's certificate is trusted.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use ring::digest;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{Endpoint, Error};
use crate::{input, invalid};

/// The SHA-256 or SHA-1 digest of a certificate.
#[derive(Clone, Debug, PartialEq)]
pub struct Thumbprint(Vec<u8>);

impl Thumbprint {
    /// Takes hexadecimal in any case, with or without separators, or a line as `openssl` prints it.
    pub fn parse(text: &str) -> input::Result<Self> {
        let digits =
            text.rsplit('=').next().unwrap_or(text).replace(|c: char| c == ':' || c.is_whitespace(), "");
        hex::decode(digits).ok().filter(|bytes| matches!(bytes.len(), 20 | 32)).map(Self).ok_or_else(|| {
            invalid!("'{text}' is not a SHA-256 or SHA-1 thumbprint; quote 32 or 20 bytes as \"AB:CD:...\"")
        })
    }

    pub fn of(certificate: &[u8], length: usize) -> Self {
        let algorithm = if length == 20 { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 };
        Self(digest::digest(algorithm, certificate).as_ref().to_vec())
    }
}

impl fmt::Display for Thumbprint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    SystemRoots,
    CaFile(PathBuf),
    Thumbprint(Thumbprint),
    Anything,
}

impl Trust {
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which no supported vSphere offers"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        match self {
            Trust::SystemRoots => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            Trust::CaFile(path) => {
                let certificates =
                    CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let unusable = |cause: String| Error::Setup(format!("ca_file {}: {cause}", path.display()));
                if roots
                    .add_parsable_certificates(certificates.map_err(|error| unusable(error.to_string()))?)
                    .0
                    == 0
                {
                    return Err(unusable("it holds no certificate; save the CA in PEM form".into()));
                }
            }
            Trust::Thumbprint(_) | Trust::Anything => {}
        }
        let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().ok();
        let verifier = Verifier { trust: self.clone(), chain, provider: provider.clone() };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Error::Setup(error.to_string()))?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }
}

/// The certificate that the server shows, in DER.
pub async fn certificate(endpoint: &Endpoint, trust: &Trust) -> anyhow::Result<Vec<u8>> {
    let host = endpoint.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let connector = tokio_rustls::TlsConnector::from(Arc::new(trust.client_config()?));
    let connecting = async {
        let stream = tokio::net::TcpStream::connect((host, endpoint.url.port().unwrap_or(443))).await?;
        anyhow::Ok(connector.connect(ServerName::try_from(host.to_owned())?, stream).await?)
    };
    let stream = tokio::time::timeout(endpoint.timeout, connecting).await.context("no answer in time")??;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    Ok(certificate.context("it shows no certificate")?.to_vec())
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    /// Absent when there is no root to check a chain against.
    chain: Option<Arc<WebPkiServerVerifier>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let cause = match (&self.trust, &self.chain) {
            (Trust::Anything, _) => return Ok(ServerCertVerified::assertion()),
            (Trust::Thumbprint(pinned), _) if Thumbprint::of(certificate, pinned.0.len()) == *pinned => {
                return Ok(ServerCertVerified::assertion());
            }
            (Trust::Thumbprint(_), _) => "it does not match `thumbprint`".to_owned(),
            (_, None) => "this machine has no root certificates".to_owned(),
            (_, Some(chain)) => match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
                Ok(verified) => return Ok(verified),
                Err(error) => error.to_string(),
            },
        };
        Err(rustls::Error::General(format!(
            "its certificate is not trusted ({cause}). If {} is its true SHA-256 thumbprint, set `thumbprint` \
             to that; or set `ca_file` to the CA that signed it",
            Thumbprint::of(certificate, 32)
        )))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
        .map_err(unusable_key)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
        .map_err(unusable_key)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

fn unusable_key(cause: rustls::Error) -> rustls::Error {
    rustls::Error::General(format!(
        "its certificate cannot be used ({cause}); it must be X.509 version 3, and an RSA key must have 2048 bits or more"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thumbprint_reads_the_same_however_it_was_pasted() {
        let clean = Thumbprint::of(b"certificate", 32);
        let text = clean.to_string();
        for pasted in [text.to_lowercase(), text.replace(':', ""), format!("sha256 Fingerprint={text}\r\n")] {
            assert_eq!(Thumbprint::parse(&pasted), Ok(clean.clone()));
        }
        assert!(Thumbprint::parse("AB:CD").is_err());
    }
}
