#!/usr/bin/env bash
# The manual's examples: each command at a root prompt is run, and must print what the page shows.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

# What differs from run to run. Every other number must be the one that the page shows.
MASKS=(
  's/\b(0x)?[0-9a-f]{12,16}\b/ADDRESS/g'
  's/\b[0-9.]+ [num]?s\b/TIME/g'
  's/ [0-9]+ \[[0-9]{3}\] +[0-9]+\.[0-9]{6}:/ PID CPU TIME:/'
  's/\[(\w+ )?[0-9]+\]( \||$)/[\1PID]\2/'
  's/^(\w+) [0-9]+: /\1 PID: /'
  's/(woken by \w+) [0-9]+/\1 TID/'
  # Whether the probes' cost was worth a remark.
  's/(, |  \()about [0-9]+% probe cost\)?//; s, /\* about [0-9]+% probe cost \*/,,'
  # The folder of a frame's program.
  's,\(/[^ )]*/([^ /)]*)\)$,(\1),'
  # How many durations fall into a bucket.
  's/(TIME +\.\. +TIME) .*/\1 COUNT/'
  # How often a task is scheduled, and which task a timer interrupts.
  's/[0-9]+(  span next->comm=)/COUNT\1/; s/^.*( PID CPU TIME: tcp:tcp_retransmit_skb)/COMM\1/'
  # Which kernel stack is the deepest.
  's/^ *[0-9]+\) +[0-9]+ +[0-9]+ +\w.*/FRAME/; s/\([0-9]+ entries\)/(COUNT entries)/; s/^Maximum: [0-9]+/Maximum: SIZE/'
)
# The pages quote these releases. When Debian retires one, its successor has other line numbers.
[[ $(uname -r) == @(6.1.0-50|6.12.122+deb12)-* ]] || MASKS+=('s,\b((fs|net|kernel)/[a-z0-9_/]+\.c):[0-9]+,\1:LINE,')

steady() { sed -E "$(printf '%s\n' "${MASKS[@]}")"$'\n''s/\s+/ /g; s/^ | $//g'; }

# check COMMAND: it must print the lines on stdin, in their order. It may print more.
check() {
  local shown line
  bash -o pipefail -c "$1" 2>&1 </dev/null | steady >printed
  exec 3<printed
  while IFS= read -r shown; do
    [[ -n $shown && $shown != ... ]] || continue
    # The number of frames varies, so one is enough.
    [[ $shown != FRAME || ${line:-} != FRAME ]] || continue
    while IFS= read -r line <&3; do [[ $line != "$shown" ]] || continue 2; done
    note_failure "$1 did not print: $shown"$'\n'"$(tail -n 8 printed)"
    break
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
  cp "$CASES/references/things" .
  ln -s "$SOURCE" linux
  ip link set lo up
}

# Line numbers in the kernel are those of one release, so each page has its own.
test_the_recipes() {
  [[ $KERNEL == 6.12 ]] || skip "the recipes are from 6.12"
  prepare
  cp "$CASES/waits/waits" .
  cp "$CASES/system_calls/prog" system_calls
  cp "$CASES/spans/prog" requests
  cp "$CASES/slow/c" waiter
  cp "$CASES/objects/watched-O2" watched
  cp "$CASES/objects/followed-O2" followed
  cp "$CASES/objects/libearly.so" .
  for page in README docs/recipes docs/spans docs/slow docs/objects; do run_examples "$page.md"; done
}

test_the_expressions_and_languages() {
  [[ $KERNEL == 6.12 ]] || skip "these pages are from 6.12"
  prepare
  cp "$PROGRAMS/jobs/gcc-O2" jobs
  cp "$PROGRAMS/shop-plain" server
  cp "$PROGRAMS/cart-gcc" cart
  cp "$PROGRAMS/owned-debug" owned
  head -c 9000 /dev/zero >/tmp/large
  ./server 127.0.0.1:8003 &
  eventually curl -sf -o answer http://127.0.0.1:8003/
  for page in expressions languages tracepoints; do run_examples "docs/$page.md"; done
}

test_the_reference() {
  [[ $KERNEL == 6.1 ]] || skip "the reference is from 6.1"
  prepare
  for page in probes recording json; do run_examples "docs/$page.md"; done
  cprobe -q -d inet_pton
}

run_tests "$@"
