fn main() -> std::process::ExitCode {
    mcp_smoke::run()
}
