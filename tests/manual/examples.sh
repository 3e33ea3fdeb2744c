#!/usr/bin/env bash
# The manual's examples: each command at a root prompt is run, and must print what the page shows.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

# Leaves what is the same in every run: no times, addresses, ids or folders. A value after "=" stays.
steady() {
  sed -E 's,[^ (]*/([^ /]*),\1,g; s/(0x)?[0-9a-f]{8,}/N/g; s/[0-9.]+ [num]?s\b/N/g; s/(^|[^=0-9-])[0-9.]+/\1N/g; s/#+//; s/\s+/ /g; s/^ | $//g'
}

# check COMMAND: what the page shows of it is on stdin.
check() {
  local shown
  bash -o pipefail -c "$1" 2>&1 </dev/null | steady >printed
  while IFS= read -r shown; do
    # Which stack is the deepest differs from run to run, so stack-usage's frames are passed over.
    [[ $shown =~ ^(N?|N\)\ .*)$ ]] || grep -qxF -- "$shown" printed || note_failure "$1 did not print: $shown"$'\n'"$(tail -n 4 printed)"
  done < <(steady)
}

run_examples() { # page
  local line command='' shown='' count=0
  while IFS= read -r line; do
    if [[ $line != '```' && ! $line =~ ^#\ (cprobe|jq)\  ]]; then
      shown+=$line$'\n'
      continue
    fi
    if [[ -n $command ]]; then
      check "$command" <<<"$shown"
      count=$((count + 1))
    fi
    command=${line#'# '} shown=''
    [[ $line != '```' ]] || command=''
  done <"$ROOT/$1"
  ((count > 0))
}

prepare() {
  mkdir bin
  ln -s "$CPROBE" bin/cprobe
  PATH=$PWD/bin:$PATH
  cp "$PROGRAMS"/{fib,leak,failing} .
  cp "$PROGRAMS/steps-O0" steps
  ln -s "$SOURCE" linux
  ip link set lo up
}

# Line numbers in the kernel are those of one release, so each page has its own.
test_the_recipes() {
  [[ $KERNEL == 6.12 ]] || skip "the recipes are from 6.12"
  prepare
  run_examples README.md
  run_examples docs/recipes.md
}

test_the_reference() {
  [[ $KERNEL == 6.1 ]] || skip "the reference is from 6.1"
  prepare
  for page in probes recording json; do run_examples "docs/$page.md"; done
  cprobe -q -d inet_pton
}

run_tests "$@"
