//! The servers that a client is tested against: the mock, and a tap on a real one. They only observe.

mod headers;
pub mod http;
pub mod journal;
pub mod large;
pub mod launchers;
pub mod notes;
pub mod replay;
mod scenario;
mod server;
pub mod stdio;
pub mod tap;

pub use self::scenario::Scenario;
pub use self::server::{Mock, UNKNOWN_REVISION};
