import json

from format1 import facts

from rollyard.actors.policy_spec import PolicySpec
from rollyard.pipelines.evaluation.run_policies import policy_info
from rollyard.platform.evaluation.results import PolicyInfo
from rollyard.platform.policies.fingerprint import Fingerprint


def test_a_class_pairs_with_its_run_of_format_1_and_never_with_other_weights(tmp_path, monkeypatch):
    facts.unpack(tmp_path)
    monkeypatch.chdir(tmp_path / "inputs")
    (stored,) = json.loads((tmp_path / "run-starts/results.json").read_text())["policies"]
    named = policy_info(PolicySpec.parse(stored["name"]))
    one, lazier, other = (
        named.loaded_as(Fingerprint(files=files))
        for files in ({"w": "1"}, {"elsewhere/w": "1", "rare": "3"}, {"w": "2"})
    )
    assert one.is_same(PolicyInfo(**stored)) and one.is_same(lazier) and not one.is_same(other)


def test_rollyards_own_server_is_the_same_at_any_address_but_not_with_a_handicap():
    here, there, slowed = (
        policy_info(PolicySpec.parse(name)).loaded_as(Fingerprint(version="1"))
        for name in ("ws://host:1", "ws://host:2", "ws://host:1+delay=0.1")
    )
    assert here.is_same(there) and not here.is_same(slowed)
