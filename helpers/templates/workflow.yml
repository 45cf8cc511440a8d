name: MCP smoke test

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read

jobs:
  smoke:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6

      # Each toolchain is set up only if the repository has a manifest for it.
      - uses: astral-sh/setup-uv@v7
        if: hashFiles('**/pyproject.toml', '**/requirements.txt') != ''
      - uses: actions/setup-node@v6
        if: hashFiles('**/package.json') != ''
        with:
          node-version: 22
      - run: corepack enable
        if: hashFiles('**/pnpm-lock.yaml', '**/yarn.lock') != ''
      - uses: actions/setup-go@v6
        if: hashFiles('**/go.mod') != ''
        with:
          go-version: stable
          cache-dependency-path: "**/go.mod"

      # Replace OWNER with the account that hosts mcp-smoke.
      - uses: OWNER/mcp-smoke@v0.1.0
        with:
          args: smoke --packaged --html mcp-smoke-report.html

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: mcp-smoke-report
          path: mcp-smoke-report.html
          overwrite: true
