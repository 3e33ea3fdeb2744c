#!/usr/bin/env bash
# The values that the kernel itself records from probes that were added.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

holds() { # a recorded line, its expected pairs
  local pair
  for pair in $2; do
    case $pair in
      -) ;;
      !*) lacks "$1" " ${pair#!}=" ;;
      =*) has "$1 " "$pair " ;;
      *) has "$1 " " $pair " ;;
    esac
  done
}

test_cases() {
  mapfile -t rows < <(grep -v '^#' "$ROOT/tests/cases.txt")
  ((${#rows[@]} >= 50))
  for row in "${rows[@]}"; do
    IFS='|' read -r files spec expected <<<"$row"
    files=${files% } expected=${expected# }
    echo "$files $spec"
    if [[ $expected == refuse ]]; then
      refuses 1 "Failed to add events" -x "$CASES/${files#*,}" -a "$spec"
      same "$(<$T/uprobe_events)" ""
      continue
    fi
    cprobe -q -x "$CASES/${files#*,}" -a "$spec"
    mapfile -t hits < <(recorded "$(sed '1!d; s/^.://; s,/.*,,' $T/uprobe_events)" "$CASES/${files%,*}")
    IFS=';' read -ra wanted <<<"$expected"
    same "${#hits[@]}" "${#wanted[@]}"
    for i in "${!wanted[@]}"; do holds "${hits[i]}" "${wanted[i]}"; done
    : >$T/uprobe_events
  done
}

test_globals_in_return_probes() {
  for program in "$CASES"/layout/{bfd_pie,lld_pie,bfd_nopie}; do
    cprobe -q -x "$program" 'g:e=work%return counter item.name:string'
    same "$(recorded g "$program" | uniq)" 'e counter=77 name="pear"'
    cprobe -q -d g:e
  done
}

run_tests "$@"
