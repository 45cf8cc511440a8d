//! A server against its base: runs into accounts, and accounts into differences.

mod account;
mod answers;
mod background;
mod lists;
mod rounds;
mod steady;
#[cfg(test)]
mod tests;
mod texts;
mod values;
mod verdict;

pub use account::Account;
pub use answers::Comparison;
pub use rounds::{Sides, agreement, settle};
pub use steady::Circumstances;
pub use verdict::Review;
