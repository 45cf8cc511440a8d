//! The servers that a client is tested against: the mock, and a tap on a real one. They only observe.

mod events;
pub mod gate;
mod headers;
pub mod http;
pub mod http_tap;
pub mod journal;
pub mod large;
pub mod launchers;
mod login;
pub mod notes;
pub mod replay;
mod scenario;
mod server;
pub mod stdio;
pub mod tap;

pub use self::scenario::Scenario;
pub use self::server::{ERROR_TEXT, Mock, REQUEST_STATE, SESSION_EXPIRED, UNKNOWN_REVISION};
