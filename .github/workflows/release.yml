# Makes and tries the packages, and keeps them as an artifact. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/release
      - run: micromamba create --yes --prefix target/dlpack --channel conda-forge dlpack
      - run: tests/packages.sh target/dlpack
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist
