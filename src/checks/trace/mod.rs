//! What was asked of a server and what came of it, as plain data.

mod answer;
mod attempt;
mod call;
mod case;
mod entry;
mod link;
pub mod probes;
mod setting;
pub mod traffic;
pub mod variation;

pub use answer::Answer;
pub use attempt::*;
pub use call::Call;
pub use case::{Case, Conditions, Folder, Step};
pub use entry::*;
pub use link::{Link, Origin};
pub use setting::Setting;
