# Save this as .github/workflows/model-gate.yml. It sets a pull request's model against that of its
# base, posts the result as a comment, and fails if the model got worse.
name: Model gate

on:
  pull_request:
    paths: ["model.onnx*"]

permissions:
  contents: read
  pull-requests: write

env:
  MODEL: model.onnx

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      # This checks out the pull request merged into its base, so the base is the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          lfs: true

      # Set the repository variable INFERMETER_WHEEL to the address of a wheel from `make wheel`.
      - name: Install infermeter
        env:
          WHEEL: ${{ vars.INFERMETER_WHEEL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/meter"
          "$RUNNER_TEMP/meter/bin/pip" install "infermeter[onnxruntime] @ $WHEEL"
          echo "$RUNNER_TEMP/meter/bin" >> "$GITHUB_PATH"

      # A gate stops once its verdicts are clear, so only a close call uses the whole budget.
      - name: Compare with the base
        id: gate
        run: |
          status=0
          infermeter compare "git:HEAD^:$MODEL" "$MODEL" --markdown --budget 15s \
            --fail-if-slower 5% --fail-if-worse memory=10%,size=10%,load=50% \
            > "$RUNNER_TEMP/gate.md" || status=$?
          cat "$RUNNER_TEMP/gate.md" >> "$GITHUB_STEP_SUMMARY"
          exit $status

      # A pull request from a fork may not comment, and has the job's summary instead.
      - name: Comment
        id: comment
        if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/gate.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/gate.md"
          fi
