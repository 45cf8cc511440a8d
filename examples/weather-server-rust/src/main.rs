//! An MCP server for US weather alerts and forecasts, on stdio.

mod nws;

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::ServerInitializeError;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

const MAX_PERIODS: usize = 5;

#[derive(Deserialize, JsonSchema)]
struct AlertsInput {
    /// Two-letter US state code, such as CA
    #[schemars(pattern("^[A-Za-z]{2}$"))]
    state: String,
}

#[derive(Serialize, JsonSchema)]
struct Alert {
    event: String,
    area: String,
    severity: String,
    description: Option<String>,
    instruction: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ForecastInput {
    /// Latitude in degrees, such as 38.5816
    #[schemars(range(min = -90, max = 90))]
    latitude: f64,
    /// Longitude in degrees, such as -121.4944
    #[schemars(range(min = -180, max = 180))]
    longitude: f64,
}

#[derive(Serialize, JsonSchema)]
struct Forecast {
    periods: Vec<Period>,
}

#[derive(Serialize, JsonSchema)]
struct Period {
    name: String,
    temperature: Option<f64>,
    temperature_unit: String,
    wind_speed: Option<String>,
    wind_direction: Option<String>,
    precipitation_chance: Option<f64>,
    forecast: String,
}

struct Weather {
    nws: nws::Client,
}

// The SDK checks the types of arguments but not their patterns or ranges, so each tool does.
#[tool_router]
impl Weather {
    /// Get the active weather alerts for a US state.
    #[tool(annotations(read_only_hint = true, open_world_hint = true))]
    async fn get_alerts(
        &self,
        Parameters(AlertsInput { state }): Parameters<AlertsInput>,
    ) -> Result<Json<Vec<Alert>>, String> {
        if state.len() != 2 || !state.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err("state must be two letters, such as CA".into());
        }
        let alerts = self.nws.alerts(&state.to_uppercase()).await?;
        let alerts = alerts.into_iter().map(|alert| Alert {
            event: alert.event,
            area: alert.area_desc,
            severity: alert.severity,
            description: alert.description,
            instruction: alert.instruction,
        });
        Ok(Json(alerts.collect()))
    }

    /// Get the weather forecast for a location in the US.
    #[tool(annotations(read_only_hint = true, open_world_hint = true))]
    async fn get_forecast(
        &self,
        Parameters(point): Parameters<ForecastInput>,
    ) -> Result<Json<Forecast>, String> {
        if point.latitude.abs() > 90.0 || point.longitude.abs() > 180.0 {
            return Err("latitude must be from -90 to 90, and longitude from -180 to 180".into());
        }
        let periods = self.nws.forecast(point.latitude, point.longitude).await?;
        let periods = periods.into_iter().take(MAX_PERIODS).map(|period| Period {
            name: period.name,
            temperature: period.temperature,
            temperature_unit: period.temperature_unit,
            wind_speed: period.wind_speed,
            wind_direction: period.wind_direction,
            precipitation_chance: period.probability_of_precipitation.and_then(|p| p.value),
            forecast: period.detailed_forecast,
        });
        Ok(Json(Forecast {
            periods: periods.collect(),
        }))
    }
}

#[tool_handler(name = "weather", version = "1.0.0")]
impl ServerHandler for Weather {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let weather = Weather {
        nws: nws::Client::from_env(),
    };
    match weather.serve(rmcp::transport::stdio()).await {
        Ok(server) => drop(server.waiting().await?),
        // A client may leave before it has asked for anything.
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error.into()),
    }
    // Returning would wait for any HTTP request that is still blocked.
    std::process::exit(0)
}
