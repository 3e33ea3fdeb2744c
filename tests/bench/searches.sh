#!/usr/bin/env bash
# Searches that may involve any unit. GO_PROGRAM may name a larger Go program with DWARF, such as traefik.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

cpu_milliseconds() {
  local TIMEFORMAT='%3U %3S'
  { time "$@" >out 2>err; } 2>&1 | awk '{ print 1000 * ($1 + $2) }'
}

row() { # label, answer, argument...
  local times=() round
  if is_comparing; then
    against_baseline "$@"
    return
  fi
  for round in 0 1 2 3 4; do times[round]=$(cpu_milliseconds "$CPROBE" "${@:3}"); done
  answered "$2" cprobe
  echo "| $1 | $(median "${times[@]}") | $(peak_megabytes "$CPROBE" "${@:3}") |"
}

vmlinux=$KERNELS/6.12/vmlinux go_program=${GO_PROGRAM:-$PROGRAMS/shop-current}
echo "*:2 \$vars" >specs
printf '\nSearches\n'
is_comparing || printf '\n| Work | CPU ms | RSS MB |\n|---|--:|--:|\n'
row "-D in 6.12, no global" '^p:' -k "$vmlinux" -D vfs_read
row "-D in 6.12, one global" ' nr_threads=' -k "$vmlinux" -D 'vfs_read nr_threads'
row "-D in 6.12, four globals" ' panic_timeout=' -k "$vmlinux" -D 'vfs_read nr_threads total_forks jiffies panic_timeout'
row "-D of a method in ${go_program##*/}" '^p:' -x "$go_program" -D 'net/http.(*conn).serve'
row "check of a line of every Rust function" ' ok ' check specs -x "$PROGRAMS/owned-debug"
