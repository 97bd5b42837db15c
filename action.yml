name: fetchgate
description: >-
  Build fetchgate and build-backlog, and run a command with its network and files confined.

inputs:
  run:
    description: A bash script to run confined. Without it, the action only builds the programs.
  agent:
    description: >-
      The coding agent that the script starts, as for --agent. Give the step its key under env.
  policy:
    description: The policy file. Keep it and the files that it names under .github/.
  role:
    description: The policy's role for the command.
  write:
    description: Paths that the command may change, one a line, as for --write.
  scratch:
    description: Paths whose changes are thrown away, one a line, as for --scratch.
  read:
    description: Hidden paths that the command may read, one a line, as for --read.
  env:
    description: Variables that the command gets, one a line, as for --env.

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
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_WRITE: ${{ inputs.write }}
        INPUT_SCRATCH: ${{ inputs.scratch }}
        INPUT_READ: ${{ inputs.read }}
        INPUT_ENV: ${{ inputs.env }}
      run: |
        if [[ -z $INPUT_RUN ]]; then
          if [[ -n $INPUT_AGENT$INPUT_POLICY$INPUT_ROLE$INPUT_WRITE$INPUT_SCRATCH$INPUT_READ$INPUT_ENV ]]; then
            echo "::error::agent, policy, role, write, scratch, read and env apply only to the run input. Set it."
            exit 1
          fi
          exit 0
        fi

        # keep_out fails if a path in $2, the input named $1, holds the file $3. $4 says why.
        keep_out() {
          local line folder
          while read -r line; do
            [[ -n $line && -n $3 ]] || continue
            folder=$(realpath -m -- "$line")
            if [[ $(realpath -m -- "$3")/ == "${folder%/}"/* ]]; then
              echo "::error::$1 includes $3, $4. Name a folder of its own, such as $RUNNER_TEMP/out/."
              exit 1
            fi
          done <<< "${2//$'\r'/}"
        }
        # The runner acts on these files after this step.
        for file in "$RUNNER_TEMP" "$GITHUB_ENV" "$GITHUB_OUTPUT" "$GITHUB_PATH" \
          "$GITHUB_STATE" "$GITHUB_STEP_SUMMARY"; do
          keep_out write "$INPUT_WRITE" "$file" "through which the command could change later steps"
        done
        # It has the checkout's token or SSH key, and earlier steps' scripts with their secrets.
        keep_out read "$INPUT_READ" "$RUNNER_TEMP" "which holds the job's credentials"
        keep_out scratch "$INPUT_SCRATCH" "$RUNNER_TEMP" "which holds the job's credentials"

        # A self-hosted runner's folders may lie behind a link, which fetchgate would not trust.
        log=$(mktemp -d "$(realpath "$RUNNER_TEMP")/fetchgate-log-XXXXXX")/audit.jsonl
        touch "$log"
        echo "audit-log=$log" >> "$GITHUB_OUTPUT"

        # Later steps run these programs, so they stay read-only even inside a write path.
        flags=("--audit-log=$log" "--read=$INPUT_BIN" "--read=$(realpath "$INPUT_BIN")")

        # These describe the job. A prefix would also pass tokens, and the command files' paths.
        for name in GITHUB_{ACTION,ACTIONS,ACTOR,ACTOR_ID,TRIGGERING_ACTOR,EVENT_NAME,JOB,SHA} \
          GITHUB_ACTION_{PATH,REF,REPOSITORY} GITHUB_{API,GRAPHQL,SERVER}_URL \
          GITHUB_{REF,REF_NAME,REF_PROTECTED,REF_TYPE,BASE_REF,HEAD_REF,RETENTION_DAYS,WORKSPACE} \
          GITHUB_REPOSITORY{,_ID,_OWNER,_OWNER_ID} GITHUB_RUN_{ATTEMPT,ID,NUMBER} \
          GITHUB_WORKFLOW{,_REF,_SHA} RUNNER_{ARCH,DEBUG,ENVIRONMENT,NAME,OS,TEMP,TOOL_CACHE}; do
          if [[ -v $name ]]; then
            flags+=("--env=$name")
          fi
        done
        if [[ -f $GITHUB_EVENT_PATH ]]; then
          event=$(realpath "$GITHUB_EVENT_PATH")
          flags+=("--read=$event" "--env=GITHUB_EVENT_PATH=$event")
        fi

        # add_flags adds the flag $1 for each line of $2 that is not blank.
        add_flags() {
          local line
          while read -r line; do
            if [[ -n $line ]]; then
              flags+=("$1=$line")
            fi
          done <<< "${2//$'\r'/}"
        }
        add_flags --agent "$INPUT_AGENT"
        add_flags --policy "$INPUT_POLICY"
        add_flags --role "$INPUT_ROLE"
        add_flags --write "$INPUT_WRITE"
        add_flags --scratch "$INPUT_SCRATCH"
        add_flags --read "$INPUT_READ"
        add_flags --env "$INPUT_ENV"

        # The runner obeys no workflow command until it sees this token again. The pipe to cat
        # keeps both streams in order, and keeps the command from reading the token back.
        token=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$token"
        status=0
        "$INPUT_BIN/fetchgate" run "${flags[@]}" -- \
          bash --noprofile --norc -eo pipefail -c -- "$INPUT_RUN" < /dev/null 2>&1 |
          cat || status=$?
        printf '\n::%s::\n' "$token"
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
