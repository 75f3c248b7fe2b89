name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  check:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    env:
      # Where the cache looks for it.
      CARGO_TARGET_DIR: ${{ github.workspace }}/target
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Make room for the debug build
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      - name: Use the oldest supported Rust, so that a new lint cannot fail an old commit
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component rustfmt,clippy
          rustup default "$version"
      - uses: Swatinem/rust-cache@v2
        with:
          save-if: ${{ github.ref == 'refs/heads/main' }}
      - uses: actions/cache@v5
        with:
          path: ~/.cache/nilas
          key: tools-${{ steps.python.outputs.python-version }}-${{ hashFiles('requirements-dev.txt', 'scripts/*') }}
      - run: .ci/run

  dist:
    name: Binary and wheel for ${{ matrix.platform }}
    # Optimised builds are too slow to make for each pull request.
    if: github.event_name != 'pull_request'
    needs: check
    strategy:
      fail-fast: false
      matrix:
        # What the containers build runs on any Linux with glibc 2.28 or later.
        include:
          - platform: linux-x86_64
            runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - platform: linux-arm64
            runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - platform: macos-arm64
            runner: macos-15
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 300
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Set up libclang and Python in the container
        if: matrix.container
        run: |
          dnf install --assumeyes --quiet clang-devel
          echo /opt/python/cp311-cp311/bin >>"$GITHUB_PATH"
      - uses: actions/setup-python@v6
        if: ${{ !matrix.container }}
        with:
          python-version: "3.11"
      - name: Install Rust and maturin
        run: |
          scripts/install-missing rust
          echo "${CARGO_HOME:-$HOME/.cargo}/bin" >>"$GITHUB_PATH"
          python3 -m pip install "$(grep '^maturin==' requirements-dev.txt)"
      # What a tag hands out is built from nothing.
      - uses: Swatinem/rust-cache@v2
        if: github.ref_type != 'tag'
        with:
          key: ${{ matrix.platform }}
      - name: Build the binary, and try it
        run: |
          cargo build --locked --profile dist --workspace --bin nilas
          scripts/check-install binary target/dist/nilas
          mkdir dist
          # An artifact would drop the file's mode.
          tar -czf "dist/nilas-$PLATFORM.tar.gz" LICENSE -C target/dist nilas
      - name: Build the wheel, and try it
        run: |
          maturin build --profile dist --out dist
          scripts/check-install wheel dist/*.whl
      - uses: actions/upload-artifact@v6
        with:
          name: nilas-${{ matrix.platform }}
          path: dist/
          if-no-files-found: error
