name: Nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  actions: read
  contents: read

concurrency: nightly

jobs:
  bundle:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: ./.github/actions/gauntlet
        with:
          stage: bundle
          tier: nightly
          store: ${{ vars.GAUNTLET_STORE }}
          token: ${{ secrets.GAUNTLET_TOKEN }}

  # Whether the gate itself can be fooled: 300 random changes, of which a pull request gets 42.
  # Then whether a server that is killed loses a result.
  verdicts:
    runs-on: ubuntu-24.04
    container: {image: "debian:12", options: --init}
    timeout-minutes: 120
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes bzip2 ca-certificates git zstd
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: .ci/install-packages
      - uses: mamba-org/setup-micromamba@v3
      - run: >-
          tools/bazel test //tools/cli/tests:random_faults_test --test_timeout=3600
          --test_env=RANDOM_FAULTS=300 --test_env=GAUNTLET_REQUIRE_TOOLS=1
      - run: matrix/bench/server.py kills

  gpus:
    needs: bundle
    strategy:
      fail-fast: false
      matrix:
        pool: ${{ fromJSON(vars.GPU_POOLS || '["h100"]') }}
    runs-on: [self-hosted, "gpu-${{ matrix.pool }}"]
    timeout-minutes: 360
    environment: gpu
    steps:
      - uses: actions/checkout@v6
        with: {sparse-checkout: .github, persist-credentials: false}
      - uses: ./.github/actions/gauntlet
        with: {stage: run, pool: "${{ matrix.pool }}"}

  # The workflows under act, the macro on Bazel 9, the PR tier on BuildGrid, pip on a git URL,
  # and the tutorials in full.
  distributed:
    runs-on: ubuntu-24.04
    container: {image: "debian:12", options: --privileged --init}
    timeout-minutes: 120
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes bzip2 ca-certificates git zstd
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: git config --global safe.directory "$PWD" && .ci/install-packages
      - uses: mamba-org/setup-micromamba@v3
      - run: tools/checks/workflows/run
      - run: matrix/bazel/module_test.sh the_macro_loads_on_bazel_9
      - run: tools/checks/grid/run
      - run: tools/package/wheel_test.sh the_git_url_runs_a_model_and_gates_a_project
      - run: tools/manual/follow

  differential:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v3
      # Other graphs each night.
      - run: tools/differential/run --graphs 20000 --seed $((GITHUB_RUN_NUMBER * 20000))
      - if: failure()
        uses: actions/upload-artifact@v7
        with: {name: differences, path: .gauntlet/differential, include-hidden-files: true}

  mutants:
    runs-on: ubuntu-24.04
    container: {image: "debian:12", options: --init}
    timeout-minutes: 350
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes bzip2 ca-certificates git zstd
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: git config --global safe.directory "$PWD" && .ci/install-packages
      - uses: mamba-org/setup-micromamba@v3
      - run: tools/mutate --seed "$GITHUB_RUN_NUMBER" --junit mutants.xml
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: gauntlet-mutants, path: mutants.xml, overwrite: true}

  judge:
    needs: [bundle, gpus, mutants]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: ${{ vars.GAUNTLET_STORE && 'main-line' || '' }}
    outputs:
      # Artifacts outlive an attempt, and Pages refuses two of one name.
      pages: ${{ steps.pages.outcome == 'success' && format('pages-{0}', github.run_attempt) || '' }}
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - id: judge
        uses: ./.github/actions/gauntlet
        with:
          stage: judge
          tier: nightly
          required: bundle=${{ needs.bundle.result }} gpus=${{ needs.gpus.result }}
          store: ${{ vars.GAUNTLET_STORE }}
          token: ${{ secrets.GAUNTLET_TOKEN }}
          pools: ${{ vars.GPU_POOLS || '["h100"]' }}
          keep-store: true
          prune-older-than: 180d
      # A red night is when the dashboards are needed most, unless it has lost their history.
      - if: always() && steps.judge.outputs.history == 'found'
        env:
          STORE: ${{ vars.GAUNTLET_STORE || '.gauntlet/results.db' }}
          GAUNTLET_TOKEN: ${{ secrets.GAUNTLET_TOKEN }}
          PUSHGATEWAY: ${{ secrets.PUSHGATEWAY_URL }}
        run: |
          gauntlet=$RUNNER_TEMP/gauntlet/gauntlet-bundle/gauntlet
          "$gauntlet" report --store "$STORE" --out site
          "$gauntlet" trends --store "$STORE"
          [[ -z $PUSHGATEWAY ]] || "$gauntlet" metrics --store "$STORE" --push "$PUSHGATEWAY"
      - id: pages
        if: always() && hashFiles('site/index.html') != ''
        uses: actions/upload-pages-artifact@v5
        with: {name: "pages-${{ github.run_attempt }}", path: site}

  publish:
    needs: judge
    if: always() && needs.judge.outputs.pages != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
        with: {artifact_name: "${{ needs.judge.outputs.pages }}"}
