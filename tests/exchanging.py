"""Imports and exports made in this process, without Ray."""

from unittest import mock

import making
import yaml

import rollyard
from rollyard.platform.formats.exporting.flat import LEROBOT
from rollyard.platform.formats.exporting.plan import plan_export
from rollyard.platform.formats.importing.plan import plan_import
from rollyard.platform.formats.lerobot.layout import EXPORT
from rollyard.platform.formats.lerobot.meta import finish_lerobot
from rollyard.platform.formats.lerobot.writer import LeRobotWriter
from rollyard.platform.storage.files import write_atomically
from rollyard.platform.storage.output import open_output
from rollyard.platform.storage.part import write_part


def planned(path, folder, mapping=None, **settings):
    """A mapping is given as a dict, and goes through a file."""
    if mapping is not None:
        settings["mapping"] = folder.with_suffix(".yaml")
        settings["mapping"].write_text(yaml.safe_dump(mapping, sort_keys=False))
    return plan_import(rollyard.ImportConfig(path=path, out=folder, **settings))


def imported(path, folder, mapping=None, **settings):
    """Nothing is stored, which would take most of the time."""
    job = planned(path, folder, mapping, **settings).job
    return job.read(range(len(job.places)))[0]


def told(path, folder, mapping=None, **settings):
    """The episodes, and all that the command would say of them."""
    plan = planned(path, folder, mapping, **settings)
    episodes, rows = plan.job.read(range(len(plan.job.places)))
    return episodes, "\n".join([*plan.warnings, *(x["flaws"] + x["problem"] for x in rows)])


def stored(path, folder, mapping=None, **settings):
    job = planned(path, folder, mapping, **settings).job
    units = range(len(job.places))
    contents = job.produce(units)
    with open_output(folder, making.manifest(folder)) as output:
        output.commit(write_part(folder, units, contents))
        output.finish()
    return rollyard.EpisodeStore(folder)


def in_process(output, config, label, total, largest, run, reads, few=0):
    """Stands in for `fill`, with one part for each unit."""
    for unit in (unit for gap in output.missing(total) for unit in gap):
        units = range(unit, unit + 1)
        output.commit(write_part(output.root, units, run.args[1](units)))


def built(out, *stores, image_size=None, **settings):
    """What `rollyard build` does."""
    config = rollyard.BuildConfig(
        stores=stores, out=out, image_size=image_size, general={}, **settings
    )
    with mock.patch("rollyard.pipelines.data.build.fill", in_process):
        return rollyard.build(config)


def selected(out, *stores, **settings):
    with mock.patch("rollyard.pipelines.data.selecting.fill", in_process):
        rollyard.select(rollyard.SelectConfig(stores=stores, out=out, **settings))
    return rollyard.EpisodeStore(out)


def exported(store, format, out, codec="h264"):
    stores = store if isinstance(store, list) else [store]
    if format == "robomimic":
        return rollyard.export(rollyard.ExportConfig(store=store, format=format, out=out)).out
    writer = LeRobotWriter(plan_export(stores, LEROBOT, codec), out, codec)
    write_atomically(out / EXPORT, writer.plan.note.model_dump_json().encode())
    for batch in range(len(writer.batches)):
        writer.write(batch)
    finish_lerobot(writer)
    return out
