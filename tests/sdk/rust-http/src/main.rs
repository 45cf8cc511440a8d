//! A Streamable HTTP server for both eras. Usage: sdk-http-subject PORT json|sse

use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{tool, tool_router};

struct Regions;

#[tool_router(server_handler)]
impl Regions {
    /// Count the regions.
    #[tool]
    fn count_regions(&self) -> String {
        "2".into()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let words: Vec<String> = std::env::args().collect();
    let (address, is_json) = (format!("127.0.0.1:{}", words[1]), words[2] == "json");
    let mut config = StreamableHttpServerConfig::default();
    if is_json {
        config = config
            .with_legacy_session_mode(false)
            .with_json_response(true);
    }
    let sessions = LocalSessionManager::default().into();
    let service =
        StreamableHttpService::<_, LocalSessionManager>::new(|| Ok(Regions), sessions, config);
    let listener = tokio::net::TcpListener::bind(address).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        let service = TowerToHyperService::new(service.clone());
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
