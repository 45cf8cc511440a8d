//! Checks that the runner calls and that are not written yet. Each fails, so none can pass unseen.

use crate::checks::catalogue::build::VERIFIED;
use crate::report::Finding;

fn missing() -> Finding {
    VERIFIED.fail("this check is not implemented yet")
}

pub enum Scenario {
    Basic,
}
impl Scenario {
    pub const DEEP: [Self; 1] = [Self::Basic];
}

pub mod client {
    use super::*;
    pub struct ClientRun<'a> {
        pub command: &'a crate::process::CommandSpec,
        pub stdin: &'a str,
        pub timeout: std::time::Duration,
    }
    pub struct Observed {
        pub findings: Vec<Finding>,
        pub protocol: Option<crate::mcp::Revision>,
        pub transcript: Vec<String>,
    }
    fn none() -> Observed {
        Observed {
            findings: vec![missing()],
            protocol: None,
            transcript: vec![],
        }
    }
    pub async fn scenarios(_: &ClientRun<'_>, _: &[Scenario]) -> Observed {
        none()
    }
    pub async fn pair(_: &ClientRun<'_>, _: &crate::process::CommandSpec) -> Observed {
        none()
    }
    pub async fn chat(_: &ClientRun<'_>, _: &crate::config::Chat, _: &[String]) -> Observed {
        none()
    }
}
