"""A SeaweedFS of the caller's own, with a bucket called data. `make test` installs the program."""

import json
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import boto3
import tenacity
from botocore.config import Config

WEED = Path(__file__).parents[1] / ".tools/seaweedfs/bin/weed"
_SERVICES = ("master", "volume", "filer", "s3")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class S3Server:
    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        keys = {"accessKey": "test", "secretKey": "not-a-secret"}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{host}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        flags = ports | {
            "dir": folder,
            "ip": host,
            "ip.bind": host,
            "s3": "true",
            "s3.config": folder / "keys.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "volume.preStopSeconds": 0,
        }
        self._folder, self._flags = folder, [f"-{name}={value}" for name, value in flags.items()]

    def start(self) -> None:
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [WEED, "server", *self._flags], stdout=log, stderr=log, cwd=self._folder
            )

    def __enter__(self) -> Self:
        self.start()
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.variables["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.variables["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"total_max_attempts": 1}),
        )
        patiently = tenacity.Retrying(
            wait=tenacity.wait_fixed(0.3), stop=tenacity.stop_after_delay(60), reraise=True
        )
        with ExitStack() as stack:
            stack.push(self)
            patiently(client.create_bucket, Bucket="data")
            patiently(client.put_object, Bucket="data", Key="ready", Body=b"yes")
            stack.pop_all()
        self.client = client
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
