# The examples as a new user's install would build them. A failure here, with CI green, means that
# a dependency's new release broke one.
name: Latest dependencies

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  smoke:
    name: Smoke (${{ matrix.lang }})
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        lang: [python, typescript, rust, go]
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
        with:
          lang: ${{ matrix.lang }}
      - uses: ./
        with:
          args: smoke --deps latest --strict --lang ${{ matrix.lang }} --html report/index.html
      - uses: actions/upload-artifact@v7
        if: ${{ failure() }}
        with:
          name: report-${{ matrix.lang }}
          path: report
          overwrite: true
