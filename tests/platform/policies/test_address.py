from collections import Counter

import pytest
from chat_server import chat_server

from rollyard.actors.policy_spec import PolicySpec
from rollyard.cli.main import main
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.llm.endpoint import Endpoint


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("ws://me:hunter2@host:1+delay=0.1", "ws://***@host:1+delay=0.1"),
        ("wss://hunter2@host/v1", "wss://***@host/v1"),
        (
            "ws://host?token=a+hunter2=&model=pi0+delay=0.1",
            "ws://host?token=***&model=pi0+delay=0.1",
        ),
        ("ws://host/?hunter2", "ws://host/?***"),
        ("ws://host/t/hunter2hunter2hunter2", "ws://host/t/***"),
        ("ws://[::1]:8000/policy+delay=0.1", "ws://[::1]:8000/policy+delay=0.1"),
    ],
)
def test_a_served_policys_name_holds_no_secret(given, shown):
    spec = PolicySpec.parse(given)
    assert (spec.name, spec.address.whole) == (shown, given.removesuffix("+delay=0.1"))
    assert "hunter" not in repr(spec)


@pytest.mark.parametrize(
    "line",
    [
        "evaluate --out o --policy ws://me:hunter2#x@127.0.0.1:1",
        "evaluate --out o --policy ws://me:hunter2/x@127.0.0.1:1",
        "evaluate --out o --policy ws://me:hunter2@127.0.0.1:1#absent.yaml",
        "evaluate --out o --policy ws://127.0.0.1:1?key=hunter2 ws://127.0.0.1:1?key=hunter3",
        "evaluate --out o --policy ws://127.0.0.1:1?key=hunter2",
        "submit --address http://127.0.0.1:1 -- evaluate --policy ws://127.0.0.1:1?key=hunter2",
    ],
)
def test_nor_does_an_error(line, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    said = capfd.readouterr().err
    assert "hunter" not in said and "Jobs API" not in said


def test_a_token_in_an_llms_address_is_sent_and_not_shown():
    with chat_server(lambda _: "fine") as (url, calls):
        config = LlmConfig(url=f"{url}?key=hunter2", model="m", retries=0)
        endpoint = Endpoint(config, None, 60)
        assert endpoint.complete([], Counter())[0].content == "fine"
    assert calls[0].path.endswith("/chat/completions?key=hunter2")
    with pytest.raises(RollyardError, match="Cannot reach") as refusal:
        Endpoint(config, None, 60).complete([], Counter())
    assert "hunter" not in f"{refusal.value.args} {config!r} {config.model_dump()}"
