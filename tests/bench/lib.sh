# shellcheck shell=bash
# Whole-process times. Peers take turns, so that they meet the same noise.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
set -euo pipefail
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
cd "$WORK"
export HOME=$WORK # perf would borrow from ~/.debug

# Debian 13's bpftrace runs with its own loader and libraries.
BPFTRACE_LIBRARIES=$KERNELS/bpftrace-root/usr/lib/x86_64-linux-gnu
BPFTRACE=("$BPFTRACE_LIBRARIES/ld-linux-x86-64.so.2" --library-path "$BPFTRACE_LIBRARIES" "$BPFTRACE_LIBRARIES/../../bin/bpftrace")
bpftrace() { "${BPFTRACE[@]}" "$@"; }

median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }
ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.1f", a / b }'; }

# milliseconds COMMAND...: leaves its output in the files out and err.
milliseconds() {
  local start=${EPOCHREALTIME/./}
  "$@" >out 2>err || true
  ratio $((${EPOCHREALTIME/./} - start)) 1000
}

# own_milliseconds COMMAND...: the same for the time that a traced program reports, as dd does.
own_milliseconds() {
  "$@" >out 2>err || true
  awk '/ copied, / { printf "%.1f", 1000 * $(NF - 3) }' err
}

answered() { grep -Eq -- "$1" out err || fail "no answer like '$1' from $2: $(head -n 3 err)"; }
peak_megabytes() { /usr/bin/time -o usage -f %M "$@" >/dev/null 2>&1 || true; echo $(($(tail -n 1 usage) / 1024)); }

heap_megabytes() {
  LD_PRELOAD=libmemusage.so "$@" 2>&1 >/dev/null | sed -n 's/.*heap peak: \([0-9]*\).*/\1/p' | awk '{ printf "%d", $1 / 1048576 }' || true
}

# probeable COUNT OPTION...: a sample of kernel functions that take a probe.
probeable() {
  cprobe "${@:2}" -F '(tcp_* | ext4_*) & !*.*' | sample 1 $(($1 * 2)) >names
  "$CPROBE" check names --json --no-inlines "${@:2}" >results || true
  jq -r 'select(.ok) | .spec' results | sed -n "1,$1p"
}

# With BASELINE, which names another build, each row is timed against that in place of the peers.
is_comparing() { [[ -n ${BASELINE:-} ]]; }

least() { printf '%s\n' "$@" | sort -g | head -n 1; }
is_slower() { awk -v ours="$1" -v theirs="$2" 'BEGIN { exit !(ours > 1.1 * theirs) }'; }

# against_baseline LABEL ANSWER ARGUMENT...: noise only adds time, so each build's best run counts,
# and a row that looks slower is run some more.
against_baseline() {
  local our_times=() their_times=() round ours theirs
  for ((round = 1; round <= 30; round++)); do
    our_times+=("$(milliseconds "$CPROBE" "${@:3}")")
    answered "$2" cprobe
    their_times+=("$(milliseconds "$BASELINE" "${@:3}")")
    answered "$2" "the baseline"
    ours=$(least "${our_times[@]}") theirs=$(least "${their_times[@]}")
    if ((round >= ${LEAST_ROUNDS:-7})) && ! is_slower "$ours" "$theirs"; then break; fi
  done
  awk -v label="$1" -v ours="$ours" -v theirs="$theirs" \
    'BEGIN { printf "%-48s %9s ms, was %9s  %+6.1f%%", label, ours, theirs, 100 * (ours / theirs - 1) }'
  if is_slower "$ours" "$theirs"; then echo '  SLOWER'; else echo; fi
}

table_head() {
  if is_comparing; then
    printf '\n%s\n' "$1"
    return
  fi
  printf '\n%s\n\n| Work | cprobe ms | perf ms | Ratio | cprobe heap MB | cprobe RSS MB | perf RSS MB |\n' "$1"
  echo '|---|--:|--:|--:|--:|--:|--:|'
}

# versus LABEL ANSWER ARGUMENT...: a row for the same arguments to both tools. Sets RATIO.
versus() {
  local our_times=() their_times=() round
  if is_comparing; then
    against_baseline "$@"
    return
  fi
  for ((round = 0; round <= ${ROUNDS:-3}; round++)); do
    our_times[round]=$(milliseconds "$CPROBE" "${@:3}")
    answered "$2" cprobe
    ((round > 0)) || continue # that one warmed the page cache
    their_times[round]=$(milliseconds /usr/bin/time -o perf-usage -f %M perf probe "${@:3}")
    answered "$2" perf
  done
  RATIO=$(ratio "$(median "${their_times[@]}")" "$(median "${our_times[@]:1}")")
  echo "| $1 | $(median "${our_times[@]:1}") | $(median "${their_times[@]}") | ${RATIO}x | $(heap_megabytes "$CPROBE" "${@:3}") |" \
    "$(peak_megabytes "$CPROBE" "${@:3}") | $(($(tail -n 1 perf-usage) / 1024)) |"
}

difference() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.1f", a - b }'; }

# in_turns ANSWER COMMAND... -- ANSWER COMMAND...: sets OURS and THEIRS to the medians. The last
# "--" parts the two. TIMER may name another function than `milliseconds`.
in_turns() {
  local words=("$@") our_times=() their_times=() split round
  for ((split = $# - 1; split > 0; split--)); do [[ ${words[split]} != -- ]] || break; done
  for round in 0 1 2; do
    our_times[round]=$("${TIMER:-milliseconds}" "${words[@]:1:split-1}")
    answered "$1" cprobe
    their_times[round]=$("${TIMER:-milliseconds}" "${words[@]:split+2}")
    answered "${words[split + 1]}" "its peer"
  done
  OURS=$(median "${our_times[@]}") THEIRS=$(median "${their_times[@]}")
}

# bpftrace_span FROM TO KEY KEY COMMAND: two probes and a map, as a bpftrace script measures a span.
bpftrace_span() {
  bpftrace -c "$5" -e "$1 /pid == cpid/ { @start[$3] = nsecs }
    $2 /@start[$4]/ { @times = hist(nsecs - @start[$4]); @spans = count(); delete(@start[$4]) }"
}

cost_head() { printf '\n%s\n\n| Work | cprobe ms | Peer | Its ms | Ratio |\n|---|--:|---|--:|--:|\n' "$1"; }
cost_row() { echo "| $1 | $OURS | $2 | $THEIRS | $(ratio "$THEIRS" "$OURS")x |"; } # label, peer
