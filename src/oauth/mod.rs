//! Tokens for a protected server: from its own login, or from an issuer of ours on loopback.

mod consent;
mod discovery;
mod grant;
mod issuer;
mod key;
mod login;
mod web;

pub use issuer::{ISSUER, Issuer};
pub use login::Login;
