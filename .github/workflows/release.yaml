# Publishes and signs a tagged release. docs/development/releasing.md lists the variable and secrets that it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # Each binary is tested in namespaces of its own.
      options: --privileged
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v3
        with: {init-shell: none}
      - run: rustup target add aarch64-unknown-linux-gnu
      - run: cargo xtask release --tag "$GITHUB_REF_NAME" --registry "${REGISTRY:?set the variable REGISTRY}"
        env:
          REGISTRY: ${{ vars.REGISTRY }}
      - uses: actions/upload-artifact@v7
        with: {name: dist, path: target/dist}

  # Apart from the build, so that no dependency's build script runs with the right to sign.
  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      id-token: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/download-artifact@v8
        with: {name: dist}
      # It has no tag for its major version. This one installs cosign 3.
      - uses: sigstore/cosign-installer@v4.1.2
      - run: sha256sum --check SHA256SUMS
      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push and sign the images
        run: |
          version=${GITHUB_REF_NAME#v}
          for image in portolan portolan-node-cache; do
            skopeo copy --all --preserve-digests --digestfile "$RUNNER_TEMP/digest" \
              "oci-archive:$image-$version-image.tar" "docker://$REGISTRY/$image:$version"
            cosign sign --yes --recursive "$REGISTRY/$image@$(cat "$RUNNER_TEMP/digest")"
          done
      - name: Sign the checksums, and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md lists the changes and upgrade steps." ./*
