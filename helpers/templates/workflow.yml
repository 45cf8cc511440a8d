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
        with:
          persist-credentials: false # The programs under test have no use for the token.
          fetch-depth: 0 # --base needs the base branch and its history.

      # Each toolchain is set up only if the repository has a manifest for it.
      - uses: astral-sh/setup-uv@v7
        if: hashFiles('**/pyproject.toml', '**/requirements.txt') != ''
      - name: Find the Node version and the package managers
        id: node
        if: hashFiles('**/package.json') != ''
        run: |
          # A subfolder's version file counts only where the root is no Node project.
          if [ -f package.json ]; then where=''; else where='**/'; fi
          file=$(git -c core.quotePath=false ls-files ":(glob)$where.nvmrc" ":(glob)$where.node-version" |
            awk -F/ '!best || NF <= best { best = NF; file = $0 } END { print file }')
          uses() {
            git ls-files | grep -E "(^|/)$1[.-](lock|lockb|lock.yaml|workspace.yaml)\"?$" ||
              git grep -lE "\"packageManager\" *: *\"$1" -- ':(glob)**/package.json'
          }
          {
            if [ -n "$file" ]; then echo "version-file=$file"; else echo "version=22"; fi
            if uses bun >&2; then echo "bun=true"; fi
            if uses '(pnpm|yarn)' >&2; then echo "corepack=true"; fi
          } >> "$GITHUB_OUTPUT"
      - uses: actions/setup-node@v6
        if: steps.node.outcome == 'success'
        with:
          node-version: ${{ steps.node.outputs.version }}
          node-version-file: ${{ steps.node.outputs.version-file }}
          package-manager-cache: false # It fails without a lock file at the root; see the cache below.
      - run: |
          command -v corepack || npm install --global --force corepack
          corepack enable
        if: steps.node.outputs.corepack
      - uses: oven-sh/setup-bun@v2
        if: steps.node.outputs.bun
      - uses: actions/setup-go@v6
        if: hashFiles('**/go.mod') != ''
        with:
          go-version: stable
          cache-dependency-path: "**/go.mod"
      # Further toolchains

      # The actions for uv and Go keep caches of their own.
      - uses: actions/cache@v5
        if: hashFiles('**/package.json', '**/Cargo.toml') != ''
        with:
          path: |
            ~/.npm
            ~/.local/share/pnpm/store
            ~/.cache/yarn
            ~/.yarn/berry/cache
            ~/.bun/install/cache
            ~/.cargo/registry/cache
          key: mcp-smoke-downloads-${{ hashFiles('**/package.json', '**/Cargo.toml', '**/*lock.json', '**/npm-shrinkwrap.json', '**/*lock.yaml', '**/*.lock', '**/bun.lockb') }}
          restore-keys: mcp-smoke-downloads-

      # Replace OWNER with the account that hosts mcp-smoke.
      - uses: OWNER/mcp-smoke@main
        with:
          args: smoke --html mcp-smoke-report.html
          # On a pull request, this runs smoke --base origin/<base branch>. On a push it is empty.
          base: ${{ github.base_ref && format('origin/{0}', github.base_ref) }}

      - name: Check that every server and client has a target
        if: ${{ !cancelled() }}
        run: mcp-smoke init --check

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: mcp-smoke-report
          path: mcp-smoke-report.html
          overwrite: true
