---
name: Releases

"on":
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 17 4 * * 1
  workflow_dispatch:

permissions:
  contents: read

jobs:
  minors:
    name: List the minors that have a table
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      list: ${{ steps.tables.outputs.list }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: tables
        run: |
          list=$(jq --compact-output --slurp 'map(.version | split(".")[:2] | join("."))' src/releases/1.*.json)
          echo "list=$list" >>"$GITHUB_OUTPUT"

  measure:
    name: ${{ matrix.target }} on ${{ matrix.minor }}
    needs: minors
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        minor: ${{ fromJSON(needs.minors.outputs.list) }}
        target: [check-releases, test-matrix]
    env:
      KUBERNETES_VERSION: ${{ matrix.minor }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        if: matrix.target == 'test-matrix'
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Allow the user namespaces in which the real programs run
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.target }}
