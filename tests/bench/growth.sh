#!/usr/bin/env bash
# Time against the size of a generated program.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

# Copies of one unit, whose names are all local, stand for many.
build() { # name, units, sites in each
  {
    echo '#include <stdio.h>'
    echo 'extern volatile int sink; static inline __attribute__((always_inline)) void tick(int n) { sink = n; }'
    seq "$3" | awk '{ print "__attribute__((used)) static void f" $1 "(int n) { tick(n); sink = " $1 "; }" }'
  } | gcc -g -O2 -c -x c - -o unit.o
  mapfile -t units < <(yes unit.o | head -n "$2")
  echo 'volatile int sink; int main(int count) { return count; }' | gcc -g -o "$1" "${units[@]}" -x c -
}

timed() {
  local times=() round
  for round in 0 1 2 3 4; do times[round]=$(milliseconds "$CPROBE" -x "./$1" -D "$2"); done
  answered '^p:' cprobe
  median "${times[@]}"
}

row() { # label, spec, the larger program
  if is_comparing; then
    against_baseline "$1: 1x" '^p:' -x ./base -D "$2"
    LEAST_ROUNDS=3 against_baseline "$1: 10x" '^p:' -x "./$3" -D "$2"
    return
  fi
  small=$(timed base "$2") large=$(timed "$3" "$2")
  echo "| $1 | $small | $large | $(ratio "$large" "$small")x |"
}

build base 100 100
build more_units 1000 100
build more_sites 100 1000
printf '\nGrowth from 100 units of 100 sites\n'
is_comparing || printf '\n| Work | 1x ms | 10x ms | Ratio |\n|---|--:|--:|--:|\n'
row "one function, ten times the units" 'main count' more_units
row "every site, ten times the units" 'tick n' more_units
row "every site, ten times the sites in a unit" 'tick n' more_sites
