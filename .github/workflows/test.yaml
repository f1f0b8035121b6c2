name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # Each suite makes namespaces of its own, and the chaos run a cgroup.
      options: --privileged --cgroupns=host
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: mamba-org/setup-micromamba@v3
        with: {init-shell: none}
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # Our own nodes need cgroup v1, which hosted runners lack. kind.yaml runs the suites of one node.
      - run: .ci/run --skip 'node-*'
