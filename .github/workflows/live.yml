# Runs `cargo live` against Rancher's published image, with the runner itself as the only node.
# A test that needs more nodes, or a way to break or watch one, is reported as not run.
name: Live

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  live:
    strategy:
      fail-fast: false
      matrix:
        rancher: [v2.9.3, v2.11.3, v2.12.3, v2.15.0]
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    env:
      LIVE_JOIN: ${{ github.workspace }}/.github/live/node.sh join
      LIVE_DROP: ${{ github.workspace }}/.github/live/node.sh drop
      LIVE_NODES: "1"
      RANCHER_VERSION: ${{ matrix.rancher }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
      - name: Let the tests install their programs
        run: echo "$CONDA/condabin" >>"$GITHUB_PATH"
      - name: Build the tests
        run: cargo test --locked --workspace --test portable --no-run
      - name: Start Rancher
        run: .github/live/start-rancher.sh "$RANCHER_VERSION" "$GITHUB_ENV"
      # The samples name clouds, hardening and files that a real node would need to come up.
      - name: Run the tests
        run: "cargo live --test-threads=1 --skip samples::"
      - name: Show the logs
        if: failure()
        run: |
          docker logs --tail 500 rancher
          sudo journalctl --no-pager --lines 300 --unit rancher-system-agent --unit rke2-server
