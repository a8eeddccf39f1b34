#!/usr/bin/env bash
# Installs Rollyard outside the checkout, from a wheel and from the git URL, and runs the demo.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$UV" build --quiet --wheel --python .venv --out-dir "$work"
cd "$work"
for source in "$work"/*.whl "git+file://$checkout"; do
  rm -rf env demo
  "$UV" venv --quiet --python "$checkout/.venv/bin/python" env
  "$UV" pip install --quiet --python env --constraint "$checkout/constraints.txt" "$source"
  env/bin/rollyard demo --preset debug --out demo --json
  test -s demo/report.html
done
