from typing import Any

from django.db import migrations, models


def vacuum_sooner(apps: Any, editor: Any) -> None:
    """Counts read only an index where the table is freshly vacuumed, and the history makes the default fifth a long wait."""
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "ALTER TABLE jobs_job SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_insert_scale_factor = 0.05)"
        )


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_jobs_by_node")]
    operations = [
        *(
            migrations.AddIndex(
                "job",
                models.Index(
                    fields=[column, "phase", "attention", "cluster", "recent"],
                    condition=models.Q(recent=True),
                    name=f"job_groups_{column}",
                ),
            )
            for column in ("name", "comment", "directory", "owner")
        ),
        migrations.RunPython(vacuum_sooner),
    ]
