#!/usr/bin/env bash
# Installs Rollyard outside the checkout. From the git URL it runs the demo, and from a wheel every
# command of the README and the guides.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install() {
  "$UV" pip install --quiet --python env --constraint "$checkout/constraints.txt" "$@"
}

"$UV" build --quiet --wheel --python .venv --out-dir "$work"
cd "$work"
"$UV" venv --quiet --python "$checkout/.venv/bin/python" env

install "git+file://$checkout"
env/bin/rollyard demo --preset debug --out demo --json
test -s demo/report.html

wheel=$(echo "$work"/*.whl)
install --reinstall-package rollyard "$wheel[gym]"
PYTHONPATH="$checkout/benchmarks" "$checkout/.venv/bin/python" "$checkout/tests/follow_guides.py" "$work"
