# The suites of one node, on kind, with a network plugin that enforces a default-deny policy.
# This workflow has not run yet, so a release does not wait for it.
name: Kind

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  node:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {plugin: calico, further_suites: node-cache}
          # Cilium translates a Service's address before the node-cache's rules can see it.
          - {plugin: cilium, further_suites: ""}
    env:
      KUBECONFIG: ${{ github.workspace }}/kind.kubeconfig
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v3
        with: {init-shell: none}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install --yes bind9-dnsutils busybox-static musl-tools
      - uses: helm/kind-action@v1.14.0
        # The node is not ready until it has a network plugin.
        with: {cluster_name: kind, config: testbed/node/kind.yaml, wait: 0s}
      - if: matrix.plugin == 'calico'
        run: kubectl create -f https://raw.githubusercontent.com/projectcalico/calico/v3.32.2/manifests/calico.yaml
      - if: matrix.plugin == 'cilium'
        run: >-
          helm install cilium cilium --repo https://helm.cilium.io --version 1.19.6 -n kube-system
          --set ipam.mode=kubernetes,operator.replicas=1
      - run: kubectl -n kube-system rollout status deployment/coredns --timeout 10m
      - env:
          E2E_THROWAWAY_KUBECONFIG: ${{ env.KUBECONFIG }}
          E2E_LOAD_IMAGE: kind load image-archive
          E2E_DEFAULT_DENY: "1"
        run: >-
          cargo xtask e2e node-contexts node-walk-through node-conformance node-resolvers node-swap node-chart
          node-values ${{ matrix.further_suites }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with: {name: "logs-${{ matrix.plugin }}", path: target/logs}
