#!/usr/bin/env bash
# Fuzzes the parsers, one target at a time on one core.
#
#   scripts/fuzz.sh                 every target, five minutes each
#   scripts/fuzz.sh 30s config llm  those whose package or name holds one of the words
#
# Go saves an input that fails under the package's testdata/fuzz. Commit it with the fix:
# "go test" runs it from then on.
set -euo pipefail
cd "$(dirname "$0")/.."

duration=${1:-5m}
words=("${@:2}")
targets=$(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' internal | sed 's,/[^/]*:func , ,' | sort)
if ((${#words[@]})); then
  targets=$(printf '%s\n' "${words[@]}" | grep -Ff - <(echo "$targets")) || {
    echo "No fuzz target matches: ${words[*]}" >&2
    exit 2
  }
fi

status=0
while read -r package target; do
  # Without a bound, shrinking one new input can take a minute of the target's time.
  if output=$(nice -n 19 go test "./$package" -run '^$' -fuzz "^$target\$" -fuzztime "$duration" \
    -fuzzminimizetime 100x -parallel 1 2>&1 </dev/null); then
    echo "ok    $package $target  $(grep '^fuzz: elapsed' <<<"$output" | tail -n 1)"
  else
    echo "FAIL  $package $target"
    grep -v '^fuzz: elapsed' <<<"$output"
    status=1
  fi
done <<<"$targets"
exit $status
