from collections import Counter

import pytest

from rollyard.platform.records.builder import add_episode
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.scenes.objects.catalogue import Catalogue


class Collected:
    """Stands where the packer would, to keep each episode beside its records."""

    def __init__(self):
        self.counts, self.rows = Counter(), []

    def add_episode(self, episode, records, clips):
        self.rows.append((episode, records, clips))

    def records(self, kind):
        return [
            (e, record) for e, records, _ in self.rows for record in records if record.kind == kind
        ]


@pytest.fixture(scope="session")
def label():
    def run(episodes, **settings):
        collected = Collected()
        for episode in episodes:
            add_episode(
                collected, episode, Catalogue(), RecordConfig(**{"refusal_share": 0} | settings), 99
            )
        return collected

    return run


@pytest.fixture(scope="session")
def built(label, episodes, replays):
    return label([*episodes, *replays], pair_share=1)
