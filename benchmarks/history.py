"""Generated history: ended copies of the mirror's own rows, spread over a year."""

from django.db import connection

from jobs.models import Job

_DAYS_AGO = "now() - (2 + (copy * 7919 + id) %% 360) * interval '1 day'"
_ENDED = {
    "native_id": "(100000000 + copy * 1000000 + id)::text",
    "submitted_at": _DAYS_AGO,
    "ended_at": _DAYS_AGO,
    "state": "'Finished'",
    "phase": "'finished'",
    "cause": "''",
    "diagnosis": "NULL",
    "shape": "NULL",
    "nodes": "' n' || (1 + (copy * 7919 + id) %% 10000) || ' '",
    **dict.fromkeys(("recent", "in_queue", "stuck", "attention"), "false"),
    "changed": "0",
    "observed": "0",
    "info": """replace(info, '"Pending"', '"Finished"')""",
}


def add_history(jobs: int) -> None:
    columns = [field.column for field in Job._meta.concrete_fields if not field.primary_key]
    values = ", ".join(_ENDED.get(column, f'"{column}"') for column in columns)
    names = ", ".join(f'"{column}"' for column in columns)
    copies = round(jobs / Job.objects.filter(in_queue=True).count())
    with connection.cursor() as cursor:
        source = "jobs_job, generate_series(1, %s) AS copy WHERE in_queue"
        cursor.execute(f"INSERT INTO jobs_job ({names}) SELECT {values} FROM {source}", [copies])
        cursor.execute("VACUUM ANALYZE")  # as autovacuum would have, over that year
