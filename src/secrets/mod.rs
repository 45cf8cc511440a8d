//! What is secret, and how it is masked.

mod names;
mod redact;

pub use names::{
    is_secret_name, secrets_in, secrets_of_command, secrets_of_header, secrets_of_url, token_of,
};
pub use redact::{MASK, Redactor};
