from django.db import migrations

import jobs.models.fields


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_ends_seen_late")]
    operations = [migrations.AddField("detail", "origin", jobs.models.fields.DomainField(null=True))]
