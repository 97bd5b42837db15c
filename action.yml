name: fetchgate
description: >-
  Build fetchgate and build-backlog, and run a command with its network and files confined.

inputs:
  run:
    description: A bash script to run confined. Without it, the action only builds the programs.
  policy:
    description: The policy file.
  role:
    description: The policy's role for the command.
  write:
    description: Paths that the command may change, one a line.
  read:
    description: Hidden paths that the command may read, one a line.

outputs:
  audit-log:
    description: The path of the command's audit log. It is set even if the command fails.
    value: ${{ steps.run.outputs.audit-log }}

# No script here contains an expression, because the runner would paste its value in as code.
runs:
  using: composite
  steps:
    - name: Build fetchgate
      id: build
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        # A job that uses the same checkout again does not build it again.
        dir="$RUNNER_TEMP/fetchgate-$(pwd | sha256sum | cut -c 1-16)"

        if [[ ! -x $dir/bin/fetchgate || ! -x $dir/bin/build-backlog ]]; then
          if ! command -v go > /dev/null; then
            echo "::error::The build needs Go 1.21 or later. Add actions/setup-go before this step."
            exit 1
          fi
          # Any Go can download and verify another. Unlike actions/setup-go, this leaves
          # the job's own Go and its caches as they were.
          unset GOROOT GOOS GOARCH
          export GOPATH="$dir/go" GOMODCACHE="$dir/go/mod" GOCACHE="$dir/go/cache"
          export GOBIN="$dir/bin" GOFLAGS=-modcacherw GOWORK=off CGO_ENABLED=0
          # fetchgate is tested with this Go, so the job's own is not used even if it is newer.
          toolchain=$(sed -n 's/^toolchain //p' go.mod)
          GOTOOLCHAIN="$toolchain" go install -buildvcs=false ./cmd/fetchgate ./cmd/build-backlog
        fi
        echo "$dir/bin" >> "$GITHUB_PATH"
        echo "bin=$dir/bin" >> "$GITHUB_OUTPUT"

    - name: Allow user namespaces
      shell: bash
      run: |
        # Ubuntu 24.04 restricts them. If they stay restricted, fetchgate starts no command.
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [[ $(sysctl -n "$setting" 2> /dev/null) == 1 ]]; then
          sudo -n sysctl -w "$setting=0" || echo "::warning::Could not set $setting to 0."
        fi

    - name: Run the command
      id: run
      shell: bash
      env:
        INPUT_BIN: ${{ steps.build.outputs.bin }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_WRITE: ${{ inputs.write }}
        INPUT_READ: ${{ inputs.read }}
      run: |
        if [[ -z $INPUT_RUN ]]; then
          if [[ -n $INPUT_POLICY$INPUT_ROLE$INPUT_WRITE$INPUT_READ ]]; then
            echo "::error::policy, role, write and read apply only to the run input. Set it."
            exit 1
          fi
          exit 0
        fi

        # The runner acts on these files after this step, so no write path may hold one.
        for file in "$RUNNER_TEMP" "$GITHUB_ENV" "$GITHUB_OUTPUT" "$GITHUB_PATH" \
          "$GITHUB_STATE" "$GITHUB_STEP_SUMMARY"; do
          [[ -n $file ]] || continue
          while read -r line; do
            if [[ -n $line && $(realpath -m -- "$file")/ == "$(realpath -m -- "$line")"/* ]]; then
              echo "::error::write includes $file, through which the command could change later steps." \
                "Name a folder of its own, such as $RUNNER_TEMP/out/."
              exit 1
            fi
          done <<< "${INPUT_WRITE//$'\r'/}"
        done

        # A self-hosted runner's folders may lie behind a link, which fetchgate would not trust.
        log=$(mktemp -d "$(realpath "$RUNNER_TEMP")/fetchgate-log-XXXXXX")/audit.jsonl
        touch "$log"
        echo "audit-log=$log" >> "$GITHUB_OUTPUT"

        # Later steps run these programs, so they stay read-only even inside a write path.
        flags=(--confine "--audit-log=$log" "--read=$INPUT_BIN" "--read=$(realpath "$INPUT_BIN")")
        # add_flags adds the flag $1 for each line of $2 that is not blank.
        add_flags() {
          local line
          while read -r line; do
            if [[ -n $line ]]; then
              flags+=("$1=$line")
            fi
          done <<< "${2//$'\r'/}"
        }
        add_flags --policy "$INPUT_POLICY"
        add_flags --role "$INPUT_ROLE"
        add_flags --write "$INPUT_WRITE"
        add_flags --read "$INPUT_READ"

        # The runner obeys no workflow command until it sees this token again. The pipe to cat
        # keeps both streams in order, and keeps the command from reading the token back.
        token=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$token"
        status=0
        "$INPUT_BIN/fetchgate" run "${flags[@]}" -- \
          bash --noprofile --norc -eo pipefail -c -- "$INPUT_RUN" < /dev/null 2>&1 |
          cat || status=$?
        printf '\n::%s::\n' "$token"

        if [[ $status == 127 ]]; then
          echo "hint: if the program is in the home or a temporary folder, add its folder to read"
        fi
        exit "$status"

    - name: Report the traffic
      if: ${{ always() && steps.run.outputs.audit-log != '' }}
      shell: bash
      env:
        BIN: ${{ steps.build.outputs.bin }}
        LOG: ${{ steps.run.outputs.audit-log }}
      run: |
        if [[ -s $LOG ]]; then
          "$BIN/fetchgate" audit --format markdown "$LOG" >> "$GITHUB_STEP_SUMMARY"
        else
          echo "fetchgate saw no traffic." >> "$GITHUB_STEP_SUMMARY"
        fi
