//! Test subjects on the official Rust SDK. The first argument picks the role.

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServiceExt, tool, tool_router};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Query {
    city: String,
}

#[derive(Serialize, JsonSchema)]
struct Average {
    city: String,
    degrees: f64,
}

struct BrokenOutput;

#[tool_router(server_handler)]
impl BrokenOutput {
    /// Get the average temperature in a city.
    #[tool]
    fn get_average(&self, Parameters(Query { city }): Parameters<Query>) -> Json<Average> {
        // The mean of no readings is NaN, which is encoded as null where a number is promised.
        let readings: Vec<f64> = Vec::new();
        let degrees = readings.iter().sum::<f64>() / readings.len() as f64;
        Json(Average { city, degrees })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let role = std::env::args().nth(1).unwrap_or_default();
    anyhow::ensure!(role == "broken-output", "usage: broken-output");
    let server = BrokenOutput.serve(rmcp::transport::stdio()).await?;
    server.waiting().await?;
    Ok(())
}
