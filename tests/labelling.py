"""Labels, given as the viewer's page gives them."""

from contextlib import closing

import httpx

import rollyard


def label(store, changes):
    """`changes` are by index."""
    viewer = rollyard.view(rollyard.ViewConfig(paths=store, labeller="me"))
    with closing(viewer), httpx.Client(base_url=viewer.url, trust_env=False, timeout=60) as page:
        rows = page.get("episodes").json()["rows"]
        for index, change in changes.items():
            shown = page.get("label", params=rows[index]["sides"][0]["place"]).json()
            sent = {"place": shown["place"], "id": shown["id"], **shown["label"], **change}
            page.post("label", json=sent).raise_for_status()
