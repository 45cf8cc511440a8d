//! The National Weather Service API. Errors are text, for the model to read.

use std::{env, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use ureq::tls::{RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Collection<T> {
    features: Vec<Feature<T>>,
}

#[derive(Deserialize)]
struct Feature<T> {
    properties: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub event: String,
    pub area_desc: String,
    pub severity: String,
    pub description: Option<String>,
    pub instruction: Option<String>,
}

#[derive(Deserialize)]
struct Point {
    forecast: Option<String>,
}

#[derive(Deserialize)]
struct Forecast {
    periods: Vec<Period>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    pub name: String,
    pub temperature: Option<f64>,
    pub temperature_unit: String,
    pub wind_speed: Option<String>,
    pub wind_direction: Option<String>,
    pub probability_of_precipitation: Option<Quantity>,
    pub detailed_forecast: String,
}

#[derive(Deserialize)]
pub struct Quantity {
    pub value: Option<f64>,
}

pub struct Client {
    http: ureq::Agent,
    base: String,
}

impl Client {
    pub fn from_env() -> Self {
        // ring builds much faster than aws-lc-rs. Installing fails only if it is done already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(TIMEOUT))
            // The service refuses anonymous requests.
            .user_agent("mcp-weather-example/1.0.0")
            .accept("application/geo+json");
        let base = env::var("NWS_API_BASE").ok().filter(|url| !url.is_empty());
        let base = base.as_deref().unwrap_or("https://api.weather.gov");
        Self {
            http: config.build().into(),
            base: base.trim_end_matches('/').into(),
        }
    }

    pub async fn alerts(&self, state: &str) -> Result<Vec<Alert>, String> {
        let url = format!("{}/alerts/active/area/{state}", self.base);
        let active: Collection<Alert> = self.get(&url).await?;
        Ok(active.features.into_iter().map(|f| f.properties).collect())
    }

    pub async fn forecast(&self, latitude: f64, longitude: f64) -> Result<Vec<Period>, String> {
        let place = format!("{latitude:.4},{longitude:.4}");
        let point: Feature<Point> = self.get(&format!("{}/points/{place}", self.base)).await?;
        let Some(url) = point.properties.forecast else {
            return Err(format!("the weather service has no forecast for {place}"));
        };
        let forecast: Feature<Forecast> = self.get(&url).await?;
        Ok(forecast.properties.periods)
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let request = self.http.get(url);
        let body = tokio::task::spawn_blocking(|| request.call()?.body_mut().read_to_vec())
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| match error {
                ureq::Error::StatusCode(status) => {
                    format!("the weather service answered HTTP {status} for {url}")
                }
                error => format!("could not reach the weather service at {url}: {error}"),
            })?;
        serde_json::from_slice(&body).map_err(|error| {
            format!("the weather service's answer for {url} is not the expected JSON: {error}")
        })
    }
}
