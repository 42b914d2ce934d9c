name: PR

# Two labels change what is tested or allowed. Any other starts a run too, and GitHub heeds only a
# commit's newest run, so that run tests nothing and repeats the verdict of the one before it.
run-name: >-
  ${{ github.event.label && !contains(fromJSON('["tier:nightly", "rules-approved"]'), github.event.label.name)
  && 'Same verdict after a label' || '' }}

# No path or branch filter: a workflow that is skipped leaves its required check pending.
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]
  merge_group:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read

concurrency:
  group: >-
    pr-${{ github.event.label && !contains(fromJSON('["tier:nightly", "rules-approved"]'), github.event.label.name)
    && github.run_id || github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

env:
  TIER: ${{ contains(github.event.pull_request.labels.*.name, 'tier:nightly') && 'nightly' || 'pr' }}

jobs:
  checks:
    if: ${{ !github.event.label || contains(fromJSON('["tier:nightly", "rules-approved"]'), github.event.label.name) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # The Slurm test makes namespaces, and Bazel needs an init to reap its server.
      options: --privileged --init
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes bzip2 ca-certificates git zstd
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/gauntlet/bazel-disk
            ~/.cache/gauntlet/clang-tidy
          key: checks-${{ github.sha }}
          restore-keys: checks-
      - run: touch "$RUNNER_TEMP/cache-restored" && git config --global --add safe.directory "$PWD"
      - run: .ci/run
      # Red or not, and only what this run used: the cache shares a quota with the store.
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        run: find ~/.cache/gauntlet/bazel-disk -type f ! -newer "$RUNNER_TEMP/cache-restored" -delete
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/gauntlet/bazel-disk
            ~/.cache/gauntlet/clang-tidy
          key: checks-${{ github.sha }}

  bundle:
    if: ${{ !github.event.label || contains(fromJSON('["tier:nightly", "rules-approved"]'), github.event.label.name) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: ./.github/actions/gauntlet
        with:
          stage: bundle
          tier: ${{ env.TIER }}
          store: ${{ vars.GAUNTLET_STORE }}
          token: ${{ secrets.GAUNTLET_TOKEN }}

  gpus:
    needs: bundle
    strategy:
      fail-fast: false
      matrix:
        pool: ${{ fromJSON(vars.GPU_POOLS || '["h100"]') }}
    runs-on: [self-hosted, "gpu-${{ matrix.pool }}"]
    timeout-minutes: 120
    # The environment gpu-forks has required reviewers, who approve each commit of a fork.
    environment: ${{ github.event.pull_request.head.repo.fork && 'gpu-forks' || 'gpu' }}
    steps:
      - uses: actions/checkout@v6
        with: {sparse-checkout: .github, persist-credentials: false}
      - uses: ./.github/actions/gauntlet
        with: {stage: run, pool: "${{ matrix.pool }}"}

  # The one required check. GitHub counts a skipped job as a success, so this one always runs.
  gate:
    needs: [checks, bundle, gpus]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    # Only the default branch may use `main-line`, where GAUNTLET_TOKEN has the role `main`.
    environment: ${{ github.event_name == 'push' && vars.GAUNTLET_STORE && 'main-line' || '' }}
    env:
      TESTED: ${{ !github.event.label || contains(fromJSON('["tier:nightly", "rules-approved"]'), github.event.label.name) }}
      # The label approves the commit that it was put on, and no later push. What reaches the merge
      # queue or main was judged as a pull request.
      APPROVED: >-
        ${{ github.event_name != 'pull_request'
        || (github.event.action == 'labeled' && github.event.label.name == 'rules-approved') }}
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0, persist-credentials: false}
      - if: env.TESTED != 'true'
        uses: ./.github/actions/gauntlet
        with: {stage: repeat}
      - if: env.TESTED == 'true'
        uses: ./.github/actions/gauntlet
        with:
          stage: judge
          tier: ${{ env.TIER }}
          store: ${{ vars.GAUNTLET_STORE }}
          token: ${{ secrets.GAUNTLET_TOKEN }}
          pools: ${{ vars.GPU_POOLS || '["h100"]' }}
          required: >-
            checks=${{ needs.checks.result }}
            bundle=${{ needs.bundle.result }}
            gpus=${{ needs.gpus.result }}
          allow-rule-changes: ${{ env.APPROVED }}
          allow-removed: ${{ env.APPROVED == 'true' && '*' || '' }}
          keep-store: ${{ github.event_name == 'push' }}
