//! What is secret, and how it is masked.

mod credentials;
mod find;
mod names;
mod redact;

pub use credentials::credentials_in;
pub use find::{
    dotenv_files, holds_secret, secrets_in, secrets_of_arguments, secrets_of_command,
    secrets_of_dotenv, secrets_of_header, secrets_of_request, secrets_of_response,
    secrets_of_result, secrets_of_url, token_of,
};
pub use names::{Place, is_secret, is_secret_name};
pub use redact::{FIXTURE_MASK, MASK, Redactor};
