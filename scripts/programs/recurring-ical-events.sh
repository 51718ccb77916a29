#!/usr/bin/env bash
# Python's recurring-ical-events, a second opinion on what a calendar means.
python3 -m venv "$1"
"$1/bin/pip" install -q --disable-pip-version-check recurring-ical-events==3.8.2 icalendar==7.3.0 tzdata==2026.6
