"""Prints a calendar's occurrences in 2026 and 2027, in Shanghai, as recurring-ical-events reads them."""

import json
import sys
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

ZONE = ZoneInfo("Asia/Shanghai")


def shown(value: date) -> str:
    if isinstance(value, datetime):
        value = value.astimezone(ZONE) if value.tzinfo else value.replace(tzinfo=ZONE)
    return value.isoformat()


calendar = icalendar.Calendar.from_ical(Path(sys.argv[1]).read_bytes())
events = recurring_ical_events.of(calendar).between(datetime(2026, 1, 1, tzinfo=ZONE), datetime(2028, 1, 1, tzinfo=ZONE))
json.dump(
    [
        {"start": shown(e["DTSTART"].dt), "end": shown(e["DTEND"].dt)}
        | {key: str(e.get(key, "")).strip() for key in ("uid", "summary", "location", "description")}
        for e in events
    ],
    sys.stdout,
)
