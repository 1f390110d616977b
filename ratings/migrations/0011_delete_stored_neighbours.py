"""Delete the stored neighbour lists and map axes: `match` and both formats have changed."""

from django.db import migrations

STATEMENTS = ("DELETE FROM ratings_neighbours", "DELETE FROM ratings_mapaxes")


class Migration(migrations.Migration):
    dependencies = [("ratings", "0010_privacy_log")]
    operations = [migrations.RunSQL(STATEMENTS, reverse_sql=STATEMENTS)]
