"""Keys in an address are refused, and appear in no message and no file."""

import pytest
from pydantic import ValidationError
from s3_server import free_ports

import rollyard
from rollyard.cli.main import main
from rollyard.platform.core.errors import without_secrets
from rollyard.platform.storage import s3
from rollyard.platform.storage.location import locate

URL = "s3://AKIAEXAMPLE:hunter2/hunter3+x@bucket/data"


@pytest.mark.parametrize(
    "arguments",
    [
        f"collect --out {URL}",
        "collect --out s3://bucket/data?secret_key=hunter2",
        "collect --out s3a://me:hunter2@bucket/data",
        f"collect --out o --config {URL}",
        f"collect --out o --set {URL}",
        f"collect --out o --episodes {URL}",
        f"collect --out o {URL}",
        f"inspect {URL}",
        f"import {URL} --out o",
        f"train sys1 s --out o --init {URL}",
        f"evaluate --policy sys1:{URL} --out o",
        f"evaluate --policy teacher --env world:{URL} --out o",
        f"evaluate --policy teacher --suite {URL} --out o",
        f"stage {URL} --out o",
        f"submit --address http://127.0.0.1:1 -- collect --out={URL}",
    ],
)
def test_a_command_does_not_repeat_an_addresss_secret(arguments, capfd, tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "_client", lambda: pytest.fail("the address was used"))
    monkeypatch.chdir(tmp_path)
    try:
        status = main(arguments.split())
    except SystemExit as refusal:
        status = refusal.code
    said = "".join(capfd.readouterr())
    assert status == 2 and "hunter" not in said and "Cannot reach" not in said
    assert not any(tmp_path.iterdir())


def test_the_jobs_api_is_named_without_its_password(capfd):
    assert main(["status", "--address", f"http://me:hunter2@127.0.0.1:{free_ports(1)[0]}"]) == 2
    said = capfd.readouterr().err
    assert "Cannot reach the Jobs API at http://***@127.0.0.1" in said and "hunter" not in said


def test_nor_does_a_config_made_in_python_repeat_it():
    with pytest.raises(ValidationError, match="AWS_ACCESS_KEY_ID") as refusal:
        rollyard.CollectConfig(out="s3://a:hunter2@b/c")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("url", ["s3://my.bucket/run@2/12:30", "s3://bucket/why?"])
def test_an_address_without_a_secret_stays_whole(url):
    assert str(locate(url)) == url == without_secrets(url)
