#!/usr/bin/env bash
# Python's recurring-ical-events, a second opinion on what a calendar means.
python3 -m venv "$1"
"$1/bin/pip" install -q --disable-pip-version-check recurring-ical-events==3.10.3 icalendar==7.3.3 tzdata==2026.6
