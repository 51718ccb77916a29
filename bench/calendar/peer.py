"""Lists June 2026 from a calendar with recurring-ical-events, and prints the result and the seconds taken."""

import json
import sys
import time
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

ZONE = ZoneInfo("Asia/Shanghai")
MONTH = datetime(2026, 6, 1, tzinfo=ZONE), datetime(2026, 7, 1, tzinfo=ZONE)


def shown(start: date) -> str:
    return (start.astimezone(ZONE) if isinstance(start, datetime) else start).isoformat()


began = time.perf_counter()
query = recurring_ical_events.of(icalendar.Calendar.from_ical(Path(sys.argv[1]).read_bytes()))
events = query.between(*MONTH)
listed = time.perf_counter()
query.between(*MONTH)
again = time.perf_counter()
found = [{"uid": str(e["UID"]), "start": shown(e["DTSTART"].dt)} for e in events]
json.dump({"whole": listed - began, "again": again - listed, "events": found}, sys.stdout)
