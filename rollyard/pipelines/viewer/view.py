"""`rollyard view`"""

import getpass
from threading import Thread
from typing import Annotated

from pydantic import Field, PrivateAttr

from rollyard.pipelines.commands import Ongoing
from rollyard.pipelines.viewer.browsing import Browsing
from rollyard.pipelines.viewer.server import PageServer
from rollyard.platform.core.config import Config, OneOrMany
from rollyard.platform.storage.location import Location


class ViewConfig(Config):
    """Serve a local page on which to play, compare and label the episodes of stores and runs."""

    paths: Annotated[tuple[Location, ...], OneOrMany] = Field(min_length=1)
    port: int = Field(0, ge=0, le=65535)
    """On loopback. 0 takes a free one."""
    labeller: str = Field(default_factory=getpass.getuser, min_length=1)
    """The name that labels are stored under. By default, the user's."""


class ViewResult(Ongoing):
    url: str
    _server: PageServer = PrivateAttr()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def view(config: ViewConfig) -> ViewResult:
    """Returns at once. The page is served until the result's `close`, or the program's end."""
    server = PageServer(Browsing([*dict.fromkeys(config.paths)], config.labeller), config.port)
    Thread(target=server.serve_forever, daemon=True).start()
    result = ViewResult(url=server.url)
    result._server = server
    return result
