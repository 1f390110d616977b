import argparse
import sys
import traceback

from benchmarks.faults import scenarios
from benchmarks.faults.fixture import Scale
from benchmarks.harness import print_table

FULL_SCALE = Scale(
    person_count=10_000, import_person_count=2_500, load_seconds=60, kill_count=54, list_count=10
)
QUICK_SCALE = Scale(
    person_count=500, import_person_count=1_000, load_seconds=5, kill_count=12, list_count=4
)
DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.faults", description="The fault run.")
    parser.add_argument("--database", choices=DATABASES, action="append")
    parser.add_argument("--scenario", choices=scenarios.SCENARIOS, action="append")
    parser.add_argument("--quick", action="store_true", help="a small site, and few kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scale, failures = QUICK_SCALE if options.quick else FULL_SCALE, []

    def run_scenario(name, database):
        try:
            return scenarios.SCENARIOS[name](database, scale, options.seed)
        except scenarios.ScenarioUnavailableError as error:
            return f"NOT RUN: {error}"
        except Exception:
            traceback.print_exc()
            failures.append(f"{name} on {database}")
            return "FAILED"

    rows = (
        (scenarios.SCENARIOS[name].__doc__, DATABASES[database], run_scenario(name, database))
        for name in options.scenario or scenarios.SCENARIOS
        for database in options.database or DATABASES
    )
    title = f"Faults, on a site of {scale.person_count:,} people with about 20 ratings each"
    print_table(title, ["Scenario", "Database", "Result"], rows)
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


main()
