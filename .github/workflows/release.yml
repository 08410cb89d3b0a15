# A tag such as v0.3.0 makes a draft release with a binary and a wheel for each system.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          # An older glibc, so that the binary runs on more systems.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe, flags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      HOTMEM: target/${{ matrix.target }}/release/hotmem${{ matrix.suffix }}
      NAME: hotmem-${{ github.ref_name }}-${{ matrix.target }}
      TARGET: ${{ matrix.target }}
      RUSTFLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
      - name: The tag names this version
        run: test "$("$HOTMEM" --version)" = "hotmem, version ${GITHUB_REF_NAME#v}"
      - name: Back up, verify and restore
        run: HOTMEM="$PWD/$HOTMEM" examples/company-brain-restore/restore.sh
      - name: Conformance
        run: |
          "$HOTMEM" conformance reader -- "$PWD/$HOTMEM" verify --json "{package}"
      - name: Pack
        run: |
          mkdir "$NAME"
          cp "$HOTMEM" README.md CHANGELOG.md LICENSE "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.NAME }}.tar.gz
          if-no-files-found: error

  wheel:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: python -m pip wheel . --wheel-dir wheels --config-settings "build-args=--compatibility pypi"
      - name: Back up, verify and restore
        run: |
          python -m pip install wheels/*.whl
          examples/company-brain-restore/restore.sh
          python -c "import hotmem_rs; assert hotmem_rs.hydrate('examples/company-brain-restore/brain.jsonl', 'brain.db').loaded"
        env:
          HOTMEM: hotmem
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheels/*.whl
          if-no-files-found: error

  draft:
    needs: [test, build, wheel]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.whl >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz *.whl SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
