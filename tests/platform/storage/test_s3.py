"""Stores on a real S3 server."""

import signal
import time
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread, Timer

import making
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from labelling import label
from s3_server import WEED, S3Server, free_ports

import rollyard
from rollyard.platform.storage import lock, s3
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.store import Store


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not WEED.exists():
        pytest.skip("`make test` installs SeaweedFS if micromamba is on the PATH")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def root(server, monkeypatch, request):
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    s3._client.cache_clear()
    yield locate(f"s3://data/{request.node.originalname}")
    s3._client.cache_clear()


@pytest.mark.slow
def test_a_store_is_the_same_as_on_a_disk_and_damage_is_named(server, root, store, episodes):
    stored = making.store_of(root, episodes[:20], episodes[20:])
    assert stored.digest == store.digest
    found = rollyard.EpisodeStore(str(root))[25]
    assert (found.views["front"].frames == episodes[25].views["front"].frames).all()
    assert rollyard.verify(rollyard.VerifyConfig(path=str(root))).ok

    key = next(str(each) for each in root.files() if "/time/c" in str(each))
    server.client.put_object(Bucket="data", Key=key.removeprefix("s3://data/"), Body=b"other")
    verdict = rollyard.verify(rollyard.VerifyConfig(path=str(root)))
    assert not verdict.ok and key in str(verdict)


@pytest.mark.slow
def test_a_store_is_viewed_and_labelled_where_it_lies(root, episodes):
    making.store_of(root, episodes[:2])
    label(str(root), {1: {"outcome": "failed", "note": "Too slow."}})
    assert rollyard.EpisodeStore(str(root))[1].info.failure.explanation == "Too slow."
    assert [each.name for each in (root / "labels").iterdir()] == ["00000000-00000002.json"]


def test_one_command_writes_at_a_time_and_a_dead_ones_lease_expires(root, monkeypatch):
    monkeypatch.setattr(lock, "_RENEWAL", 0.2)
    monkeypatch.setattr(lock, "_EXPIRY", 3)
    taken = pytest.raises(rollyard.RollyardError, match="Another command is writing")
    with lock.sole_writer(root), taken, lock.sole_writer(root):
        pass

    (root / ".lock").write_bytes(b"of a command that died")
    with open_output(root, making.manifest(root)) as output:
        assert output.finish().manifest.finished


@pytest.mark.slow
def test_a_server_that_is_shutting_down_is_not_taken_for_an_empty_one(tmp_path, root, monkeypatch):
    monkeypatch.setenv(s3.PATIENCE_VARIABLE, "0.3")
    with S3Server(tmp_path) as own:
        monkeypatch.setenv("AWS_ENDPOINT_URL", own.variables["AWS_ENDPOINT_URL"])
        (root / "file").write_bytes(b"here")
        own.process.terminate()
        with suppress(BotoCoreError, ClientError):
            while own.client.list_objects_v2(Bucket="data")["KeyCount"]:
                time.sleep(0.05)

        for question in ((root / "file").is_file, root.is_dir, root.iterdir):
            with pytest.raises(rollyard.RollyardError, match="Nothing that was committed is lost"):
                question()


def test_a_server_that_stands_still_is_waited_for(server, root, store, episodes):
    server.process.send_signal(signal.SIGSTOP)
    Timer(2, server.process.send_signal, [signal.SIGCONT]).start()
    assert making.store_of(root, episodes[:20], episodes[20:]).digest == store.digest


@pytest.mark.parametrize("fault", ["bucket", "key", "endpoint"])
def test_a_wrong_setting_is_named(root, fault, monkeypatch):
    monkeypatch.setenv(s3.PATIENCE_VARIABLE, "1")
    if fault == "key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    if fault == "endpoint":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(rollyard.RollyardError, match="Check the bucket, AWS_ENDPOINT_URL"):
        Store(locate("s3://nowhere/x") if fault == "bucket" else root)


@pytest.mark.parametrize(
    ("code", "tries"), [("RequestTimeout", 2), ("BadDigest", 2), ("InvalidArgument", 1)]
)
def test_an_upload_that_stalled_or_was_damaged_is_sent_again(code, tries, monkeypatch, request):
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            answer = f"<Error><Code>{code}</Code></Error>".encode() if len(bodies) == 1 else b""
            self.send_response(400 if answer else 200)
            self.send_header("Content-Length", len(answer))
            self.end_headers()
            self.wfile.write(answer)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        Thread(target=own.serve_forever, args=(0.05,), daemon=True).start()
        use_endpoint(f"http://127.0.0.1:{own.server_port}", monkeypatch, request)
        with pytest.raises(rollyard.RollyardError, match=code) if tries == 1 else nullcontext():
            locate("s3://data/file").write_bytes(b"content")
        own.shutdown()
    assert bodies == [b"content"] * tries


def test_an_outage_does_not_show_the_endpoints_password(monkeypatch, request, capfd):
    use_endpoint(f"http://me:hunter2@127.0.0.1:{free_ports(1)[0]}", monkeypatch, request)
    monkeypatch.setenv(s3.PATIENCE_VARIABLE, "1.5")
    with pytest.raises(rollyard.RollyardError, match=r"127\.0\.0\.1") as refusal:
        locate("s3://data/file").read_bytes()
    warning = capfd.readouterr().err
    assert "Trying again" in warning and "hunter2" not in f"{refusal.value} {warning}"


def use_endpoint(url, monkeypatch, request):
    keys = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "EC2_METADATA_DISABLED": "true"}
    for name, value in {"ENDPOINT_URL": url, "DEFAULT_REGION": "us-east-1", **keys}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    s3._client.cache_clear()
    request.addfinalizer(s3._client.cache_clear)


def test_a_staged_backbone_gives_the_outputs_of_its_source(root, qwen, shards):
    import networks

    rollyard.stage(rollyard.StageConfig(model=qwen["backbone"], out=str(root)))
    losses = []
    for settings in (qwen, qwen | {"backbone": str(root)}):
        _, network, batch = networks.prepared("sys1", shards, **settings)
        losses.append(networks.loss_of(network(batch(2))).item())
    assert losses[0] == losses[1]
