"""An S3 server on loopback. Every client gets keys, a region and the endpoint, so none looks for them elsewhere."""

import os
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from pyarrow import fs


@dataclass(frozen=True)
class S3Server:
    address: str
    key: str = "test-key"
    secret: str = "test-secret"
    region: str = "us-east-1"

    @property
    def filesystem(self):
        endpoint = {"region": self.region, "endpoint_override": self.address, "scheme": "http"}
        return fs.S3FileSystem(access_key=self.key, secret_key=self.secret, allow_bucket_creation=True, **endpoint)

    def url(self, path):
        return f"s3://{self.key}:{self.secret}@{path}?region={self.region}&scheme=http&endpoint_override={self.address}"


@contextmanager
def local_s3():
    from moto.server import ThreadedMotoServer

    with mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"):
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        try:
            yield S3Server("{}:{}".format(*server.get_host_and_port()))
        finally:
            server.stop()
