name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"  # a new release of a library can break an install with no change here
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - targets: demo test lint
            packages: xvfb xdotool libgl1 libgl1-mesa-dri poppler-utils default-jdk-headless
          - targets: test-floor
            packages: libjpeg-dev zlib1g-dev
          - targets: test-newest
          - targets: lint-kotlin test-kotlin
            packages: libandroid-json-java
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        if: contains(matrix.targets, 'kotlin')
      - name: Install system packages
        if: matrix.packages
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends ${{ matrix.packages }}
      - run: make ${{ matrix.targets }}
        env:
          PIP_NO_CACHE_DIR: "1"  # a second copy of PyTorch would fill the runner's disk
