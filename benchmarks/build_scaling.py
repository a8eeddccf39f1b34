"""Time and peak memory of `rollyard build` at 200 and at 2,000 episodes."""

import argparse
import json
import tempfile
from pathlib import Path

from measured_command import measured

import rollyard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200, help="the smaller size")
    small = parser.parse_args().episodes

    figures = {}
    with tempfile.TemporaryDirectory() as name:
        for count in (small, 10 * small):
            store, shards = Path(name, "episodes"), Path(name, f"shards{count}")
            rollyard.collect(rollyard.CollectConfig(out=store, episodes=count))
            _, figures[count] = measured("build", store, "--out", shards, "--workers", 2)

    ratios = {
        key: round(figures[10 * small][key] / value, 2) for key, value in figures[small].items()
    }
    print(json.dumps(figures | {"ratios": ratios}))


if __name__ == "__main__":
    main()
