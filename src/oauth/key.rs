//! The loopback issuer's key. It is RSA, since RS256 is the one algorithm that every verifier has.
//! `ring` signs but makes no RSA keys, and one in the source would be known to all.

use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use num_bigint::BigUint;
use ring::rand::SystemRandom;
use ring::rsa::{KeyPair, KeyPairComponents, PublicKeyComponents};
use ring::signature::RSA_PKCS1_SHA256;
use serde_json::{Value, json};

const EXPONENT: u32 = 65537;
const SIEVE_LIMIT: u32 = 20_000;

/// It lasts as long as this process.
pub static KEY: LazyLock<Key> = LazyLock::new(|| {
    loop {
        if let Some(key) = Key::of(prime(), prime()) {
            return key;
        }
    }
});

pub struct Key {
    pair: KeyPair,
    /// The public half, as a JSON Web Key.
    pub public: Value,
}

pub fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// Of 1,024 bits. Among random numbers this long, Fermat's test is as good as certain.
fn prime() -> BigUint {
    let mut bytes = [0; 128];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    // So that a product of two has 2,048 bits.
    bytes[0] |= 0xc0;
    let start = BigUint::from_bytes_be(&bytes);
    let mut has_factor = [false; 4096];
    for divisor in (2..SIEVE_LIMIT).filter(|n| (2..=n.isqrt()).all(|it| n % it != 0)) {
        let rest = u32::try_from(&start % divisor).expect("it is below the divisor");
        let multiples = has_factor
            .iter_mut()
            .skip(((divisor - rest) % divisor) as usize);
        multiples
            .step_by(divisor as usize)
            .for_each(|it| *it = true);
    }
    let mut candidates = (0..has_factor.len())
        .filter(|at| !has_factor[*at])
        .map(|at| &start + at);
    let passes = |n: &BigUint| BigUint::from(2u8).modpow(&(n - 1u8), n) == BigUint::from(1u8);
    candidates.find(passes).unwrap_or_else(prime)
}

impl Key {
    fn of(p: BigUint, q: BigUint) -> Option<Self> {
        let e = BigUint::from(EXPONENT);
        let d = e.modinv(&((&p - 1u8) * (&q - 1u8)))?;
        let (n, e) = ((&p * &q).to_bytes_be(), e.to_bytes_be());
        let id = &blake3::hash(&n).to_hex()[..16];
        let public = json!({"kty": "RSA", "use": "sig", "alg": "RS256", "kid": id, "n": encoded(&n), "e": encoded(&e)});
        let pair = KeyPair::from_components(&KeyPairComponents {
            public_key: PublicKeyComponents { n, e },
            d: d.to_bytes_be(),
            p: p.to_bytes_be(),
            q: q.to_bytes_be(),
            dP: (&d % (&p - 1u8)).to_bytes_be(),
            dQ: (&d % (&q - 1u8)).to_bytes_be(),
            qInv: q.modinv(&p)?.to_bytes_be(),
        });
        Some(Self {
            pair: pair.ok()?,
            public,
        })
    }

    /// A JSON Web Token up to its signature.
    pub fn unsigned(&self, algorithm: &str, claims: &Value) -> String {
        let header = json!({"alg": algorithm, "typ": "at+jwt", "kid": self.public["kid"]});
        format!(
            "{}.{}",
            encoded(header.to_string()),
            encoded(claims.to_string())
        )
    }

    pub fn signature(&self, text: &str) -> String {
        let mut signature = vec![0; self.pair.public().modulus_len()];
        let signed = self.pair.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            text.as_bytes(),
            &mut signature,
        );
        signed.expect("the buffer has the key's length");
        encoded(signature)
    }
}
