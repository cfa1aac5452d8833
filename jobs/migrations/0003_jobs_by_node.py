import json
from typing import Any

from django.db import migrations, models

import jobs.models.fields
from jobs.domain.batching import batches
from jobs.models.bulk import update_rows
from jobs.models.job import node_words


def fill_in_nodes(apps: Any, editor: Any) -> None:
    job = apps.get_model("jobs", "Job")
    placed = job.objects.filter(array=None, info__contains='"machine')
    for batch in batches(list(placed.values_list("pk", flat=True))):
        rows = list(job.objects.filter(pk__in=batch).only("info"))
        for row in rows:
            info = json.loads(row.info)
            machines = info.get("machines") or (info.get("eviction") or {}).get("machine")
            row.nodes = node_words(machines) if machines else ""
        update_rows([row for row in rows if row.nodes], ["nodes"])
    apps.get_model("jobs", "Census").objects.update(revision=-1)


def add_index(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # a table with checks outstanding takes no index
        editor.execute(
            "CREATE INDEX job_nodes ON jobs_job USING gin (nodes gin_trgm_ops) WITH (gin_pending_list_limit = 256) WHERE nodes > ''"
        )


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_search_index")]
    operations = [
        migrations.AddField("census", "load", jobs.models.fields.DomainField(default="{}")),
        migrations.AddField(
            "job",
            "nodes",
            models.TextField(blank=True, help_text="Where it runs or last ran: short names, each between spaces."),
        ),
        migrations.RunPython(fill_in_nodes),
        migrations.RunPython(add_index),
    ]
