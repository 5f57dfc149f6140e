"""DAGs and seeded random crons for the schedule tests."""

from datetime import UTC, datetime

from airflow2kestra.model.dag import Dag, Schedule, Timing
from airflow2kestra.model.findings import Place

NOW = datetime(2026, 6, 1, tzinfo=UTC)
MONTHS = ["jan", "FEB", "Mar", "apr", "may", "jun", "JUL", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["SUN", "mon", "Tue", "wed", "THU", "fri", "sat"]


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


def dag(*crons, zone="UTC", airflow="2", catchup=True, start=None, end=None, options=None, **timing):
    schedule = Schedule("cron", None, "", zone, catchup, Timing(crons, **timing), start=start, end=end)
    return Dag("d", Place("d.py", 1), "d.py", airflow, schedule, options or {})


def random_cron(rng, special=True):
    def field(low, high, stars, names=None):
        def value():
            number = rng.randint(low, high)
            return names[(number - low) % len(names)] if names and rng.random() < 0.3 else str(number)

        def part():
            step = rng.choice([1, 2, 3, 5, 7, high, high + 1])
            forms = [value(), value(), f"{value()}-{value()}", f"*/{step}", f"{value()}/{step}"]
            return rng.choice([*forms, f"{value()}-{value()}/{step}"])

        return "*" if rng.random() < stars else ",".join(part() for _ in range(rng.choice([1, 1, 1, 2])))

    day, weekday = field(1, 31, 0.6), field(0, 7, 0.6, WEEKDAYS)
    if special and rng.random() < 0.2:
        nth = f"{rng.randint(0, 6)}#{rng.randint(1, 5)}"
        day, weekday = rng.choice([("L", "*"), ("15,L", "?"), ("*", nth), ("?", "L5"), (f"{rng.randint(1, 28)}W", "*")])
    return f"{field(0, 59, 0.03)} {field(0, 23, 0.25)} {day} {field(1, 12, 0.7, MONTHS)} {weekday}"
