name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container: debian:bookworm  # whose Chromium is a package, not a snap
    strategy:
      fail-fast: false
      matrix:
        environments:
          - lint,types,nojit,bench,asv
          - py311-oldest
          - py311-latest
          - py312-oldest
          - py312-latest
          - py313-oldest
          - py313-latest
          - py314-oldest
          - py314-latest
    steps:
      - name: Install Chromium, Java, LaTeX and R's gbm
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git libgomp1 chromium \
            default-jre-headless r-cran-gbm texlive-latex-recommended
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: uvx --python 3.11 --with tox-uv tox run -e ${{ matrix.environments }}
