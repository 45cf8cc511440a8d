//! Throwaway certificate authorities, whose keys never leave memory.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CidrSubnet, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
    SanType,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;
use url::Host;

use crate::net;

pub const HTTP_2: &[u8] = b"h2";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type Error = Box<dyn std::error::Error + Send + Sync>;

/// For the declared hosts alone. It signs one certificate and then forgets its key.
pub struct Authority {
    /// What the subject must trust.
    pub certificate_pem: String,
    pub acceptor: TlsAcceptor,
}

impl Authority {
    pub fn for_hosts(hosts: &[Host<&str>]) -> Result<Self, Error> {
        let signer = Signer::new("mcp-smoke throwaway CA", Some(constraints(hosts)))?;
        Ok(Self {
            certificate_pem: signer.certificate_pem(),
            acceptor: signer.config_for(hosts)?.into(),
        })
    }
}

pub struct Signer(CertifiedIssuer<'static, KeyPair>);

impl Signer {
    /// Only for a sandboxed subject, which can reach nobody but us.
    pub fn for_any_host() -> Result<Self, Error> {
        Self::new("mcp-smoke sandbox CA", None)
    }

    fn new(name: &str, constraints: Option<NameConstraints>) -> Result<Self, Error> {
        // Python 3.13 insists on the key usages and on the key identifier.
        let mut authority = params(name)?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        authority.name_constraints = constraints;
        Ok(Self(CertifiedIssuer::self_signed(
            authority,
            KeyPair::generate()?,
        )?))
    }

    pub fn certificate_pem(&self) -> String {
        self.0.pem()
    }

    pub fn config_for(&self, hosts: &[Host<&str>]) -> Result<Arc<rustls::ServerConfig>, Error> {
        let mut leaf = params("mcp-smoke stand-in")?;
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        for host in hosts {
            leaf.subject_alt_names.push(match *host {
                Host::Domain(name) => SanType::DnsName(name.try_into()?),
                Host::Ipv4(address) => SanType::IpAddress(address.into()),
                Host::Ipv6(address) => SanType::IpAddress(address.into()),
            });
        }
        let key = KeyPair::generate()?;
        let chain = vec![leaf.signed_by(&key, &self.0)?.der().clone()];

        net::use_ring();
        let provider = CryptoProvider::get_default()
            .ok_or("no TLS provider")?
            .clone();
        let mut config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        // In the order of our choice: HTTP/2 is for clients that speak nothing else.
        config.alpn_protocols = vec![b"http/1.1".to_vec(), HTTP_2.to_vec()];
        Ok(Arc::new(config))
    }
}

fn params(name: &str) -> Result<CertificateParams, Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed()?;
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = now - DAY;
    params.not_after = now + DAY * 7;
    Ok(params)
}

fn constraints(hosts: &[Host<&str>]) -> NameConstraints {
    let subnet =
        |address, prefix| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, prefix));
    let permitted = hosts.iter().map(|host| match *host {
        Host::Domain(name) => GeneralSubtree::DnsName(name.to_owned()),
        Host::Ipv4(address) => subnet(address.into(), 32),
        Host::Ipv6(address) => subnet(address.into(), 128),
    });
    let mut constraints = NameConstraints {
        permitted_subtrees: permitted.collect(),
        excluded_subtrees: Vec::new(),
    };
    // A kind of name that the constraints do not mention would be free of them.
    let is_name = |host: &Host<&str>| matches!(host, Host::Domain(_));
    if hosts.iter().all(is_name) {
        constraints.excluded_subtrees = vec![
            subnet(Ipv4Addr::UNSPECIFIED.into(), 0),
            subnet(Ipv6Addr::UNSPECIFIED.into(), 0),
        ];
    } else if !hosts.iter().any(is_name) {
        let nowhere = GeneralSubtree::DnsName("invalid".into());
        constraints.permitted_subtrees.push(nowhere);
    }
    constraints
}
