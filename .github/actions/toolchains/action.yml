name: Toolchains
description: Set up what the examples are built with, and cache their dependencies

inputs:
  lang:
    description: python, typescript, rust, go or all.
    default: all

runs:
  using: composite
  steps:
    - if: inputs.lang == 'python' || inputs.lang == 'all'
      uses: astral-sh/setup-uv@v7
      with:
        enable-cache: true
        cache-dependency-glob: "**/pyproject.toml"

    - if: inputs.lang == 'typescript' || inputs.lang == 'all'
      uses: actions/setup-node@v6
      with:
        node-version: 22
        cache: npm
        cache-dependency-path: "**/package-lock.json"

    - if: inputs.lang == 'go' || inputs.lang == 'all'
      uses: actions/setup-go@v6
      with:
        go-version: stable
        cache-dependency-path: "**/go.sum"

    # Rust itself is on the runner's image.
    - if: inputs.lang == 'rust' || inputs.lang == 'all'
      uses: Swatinem/rust-cache@v2
