name: Gauntlet
description: >-
  One stage of a GPU test matrix: bundle it once without a GPU, run the bundle on each GPU pool, and
  judge what came back. The stages bundle and judge need the checkout's history, and the permission
  `actions: read`. See docs/workflows.md.

inputs:
  stage:
    description: bundle, run or judge; or repeat, for the verdict of the previous run of this commit
    required: true
  matrix:
    description: The matrix file; the nearest gauntlet.yaml by default
    default: ""
  tier:
    description: The tier; the matrix file's first by default
    default: ""
  base:
    description: The commit to compare with; by default the one that the change is put on
    default: ""
  pool:
    description: For run, a name that no other pool has
    default: gpu
  pools:
    description: For judge, the pools that must have sent results, as in ["h100", "l4"]
    default: ""
  required:
    description: For judge, the jobs before it, as in "bundle=success gpus=failure"
    default: ""
  allow-rule-changes:
    description: For judge, whether the change may weaken the base's rules
    default: ${{ github.event_name != 'pull_request' }}
  allow-removed:
    description: For judge, patterns of tests that may vanish or become skipped, one to a line
    default: ""
  store:
    description: A results server's address, in place of the Actions cache
    default: ""
  token:
    description: For that server. Without one, judge works on a copy of the server's store.
    default: ""
  keep-store:
    description: For judge, whether later runs get this one's results
    default: "false"
  prune-older-than:
    description: With keep-store, the age at which runs are removed, such as 180d; never by default
    default: ""

outputs:
  history:
    description: From judge, "found" unless earlier results should have been there and were not
    value: ${{ steps.stage.outputs.history }}

runs:
  using: composite
  steps:
    - if: (inputs.stage == 'bundle' || inputs.stage == 'judge') && inputs.store == ''
      uses: actions/cache/restore@v5
      with:
        path: .gauntlet/results.db
        key: gauntlet-store-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: gauntlet-store-

    - if: inputs.stage == 'bundle'
      uses: mamba-org/setup-micromamba@v3
    - if: inputs.stage == 'bundle'
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/gauntlet/bazel-disk
        key: gauntlet-build-${{ github.sha }}
        restore-keys: gauntlet-build-
    - if: inputs.stage == 'bundle'
      shell: bash
      run: touch "$RUNNER_TEMP/cache-restored"
    - if: inputs.stage == 'run' || inputs.stage == 'judge'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.stage == 'run' && 'gauntlet-bundle' || 'gauntlet-*' }}
        merge-multiple: true
        path: ${{ runner.temp }}/gauntlet

    - id: stage
      shell: bash
      env:
        STAGE: ${{ inputs.stage }}
        MATRIX: ${{ inputs.matrix }}
        TIER: ${{ inputs.tier }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch || github.ref_name }}
        POOL: ${{ inputs.pool }}
        POOLS: ${{ inputs.pools }}
        REQUIRED: ${{ inputs.required }}
        ALLOW_RULE_CHANGES: ${{ inputs.allow-rule-changes }}
        ALLOW_REMOVED: ${{ inputs.allow-removed }}
        KEEP_STORE: ${{ inputs.keep-store }}
        PRUNE_OLDER_THAN: ${{ inputs.prune-older-than }}
        GH_REPO: ${{ github.repository }}
        GH_TOKEN: ${{ inputs.stage != 'run' && github.token || '' }}
        STORE: ${{ inputs.store }}
        GAUNTLET_TOKEN: ${{ inputs.token }}
        EXCHANGE: ${{ runner.temp }}/gauntlet
      run: '"$GITHUB_ACTION_PATH/stage.sh"'

    - if: inputs.stage == 'bundle'
      uses: actions/upload-artifact@v7
      with:
        name: gauntlet-bundle
        path: |
          ${{ runner.temp }}/gauntlet/bundle.tar.xz
          ${{ runner.temp }}/gauntlet/*.jsonl
        overwrite: true
        if-no-files-found: error
    # The build cache shares a quota with the store, and Bazel trims it only when idle. So only
    # pushes save it, and only what they used. A self-hosted runner's own cache is left alone.
    - id: trim
      if: inputs.stage == 'bundle' && github.event_name == 'push' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        cache=~/.cache/gauntlet/bazel-disk
        [[ -d $cache ]] || exit 0
        find "$cache" -type f ! -newer "$RUNNER_TEMP/cache-restored" -delete
        echo save=true >>"$GITHUB_OUTPUT"
    - if: steps.trim.outputs.save == 'true'
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/gauntlet/bazel-disk
        key: gauntlet-build-${{ github.sha }}
    - if: always() && inputs.stage == 'run'
      uses: actions/upload-artifact@v7
      with:
        name: gauntlet-results-${{ inputs.pool }}-${{ github.run_attempt }}
        path: ${{ runner.temp }}/gauntlet/pool-*.jsonl
        if-no-files-found: error
    - if: always() && inputs.stage == 'judge'
      uses: actions/upload-artifact@v7
      with:
        name: comment
        path: ${{ runner.temp }}/gauntlet/comment.md
        overwrite: true
    # GitHub may evict the cache. restore_backup.sh then fetches this copy.
    - if: always() && steps.stage.outputs.keep == 'true'
      uses: actions/upload-artifact@v7
      with: {name: store, path: .gauntlet/results.db, include-hidden-files: true, overwrite: true}
    - if: always() && steps.stage.outputs.keep == 'true'
      uses: actions/cache/save@v5
      with:
        path: .gauntlet/results.db
        key: gauntlet-store-${{ github.run_id }}-${{ github.run_attempt }}
