name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
      - name: Add the target for which the macOS build is type-checked
        run: rustup target add aarch64-apple-darwin
      - run: .ci/lint
      - run: cargo test --locked
      - name: Test the HTML report in a browser
        run: tests/browser/run

  packages:
    name: Packages
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
        with:
          lang: typescript
      - run: rustup target add x86_64-unknown-linux-musl
      - name: Let the test make a root folder of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/package

  # The action builds mcp-smoke here, and the later jobs find that build in the cache.
  plan:
    name: Plan
    runs-on: ubuntu-latest
    timeout-minutes: 20
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          args: ""
      - id: list
        run: |
          matrix=$(mcp-smoke list --format github-matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  smoke:
    name: Smoke (${{ matrix.lang }})
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
        with:
          lang: ${{ matrix.lang }}
      - uses: ./
        with:
          args: smoke --strict ${{ matrix.targets }}

  deep:
    name: Deep (${{ matrix.shard }}/${{ strategy.job-total }})
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
      - uses: ./
        with:
          args: >-
            smoke --deep --strict --shard ${{ matrix.shard }}/${{ strategy.job-total }}
            --json shards/${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shards
          overwrite: true

  report:
    name: Report
    needs: deep
    # GitHub counts a skipped job as a pass, so this one runs whatever became of the shards.
    if: ${{ always() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          args: ""
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - run: mcp-smoke report --strict shards/*.json --html report/index.html --junit report/junit.xml
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
          overwrite: true
