name: mcp-smoke
description: Build MCP servers and clients and verify that they work
branding:
  icon: check-circle
  color: green

inputs:
  args:
    description: >-
      The arguments of mcp-smoke. Quotes group words; nothing is expanded.
      Leave it empty to only put mcp-smoke on the PATH of later steps.
    default: smoke
  base:
    description: >-
      A ref for `smoke --base` to compare with, such as origin/main. Check out with fetch-depth 0.
      Leave it empty to compare with nothing.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .

runs:
  using: composite
  steps:
    - name: Download mcp-smoke
      id: download
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/.github/scripts/download"

    - name: Restore an earlier build of mcp-smoke
      id: restore
      if: steps.download.outputs.build-key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/mcp-smoke/bin
        key: ${{ steps.download.outputs.build-key }}

    - name: Build mcp-smoke
      id: build
      if: steps.download.outputs.build-key != '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/scripts/build"

    # Saved now rather than after the job, which may well fail.
    - name: Save the build of mcp-smoke
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/mcp-smoke/bin
        key: ${{ steps.download.outputs.build-key }}

    - name: Run mcp-smoke
      if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_ARGS: ${{ inputs.args }}
        ACTION_BASE: ${{ inputs.base }}
      run: bash "$GITHUB_ACTION_PATH/.github/scripts/run"
