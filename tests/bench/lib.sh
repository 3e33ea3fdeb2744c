# shellcheck shell=bash
# Whole-process times. Peers take turns, so that they meet the same noise.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
set -euo pipefail
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
cd "$WORK"
export HOME=$WORK # perf would borrow from ~/.debug

median() { printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"; }
ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.1f", a / b }'; }

# milliseconds COMMAND...: leaves its output in the files out and err.
milliseconds() {
  local start=${EPOCHREALTIME/./}
  "$@" >out 2>err || true
  ratio $((${EPOCHREALTIME/./} - start)) 1000
}

answered() { grep -Eq -- "$1" out err || fail "no answer like '$1' from $2: $(head -n 3 err)"; }
peak_megabytes() { /usr/bin/time -o usage -f %M "$@" >/dev/null 2>&1 || true; echo $(($(tail -n 1 usage) / 1024)); }

heap_megabytes() {
  LD_PRELOAD=libmemusage.so "$@" 2>&1 >/dev/null | sed -n 's/.*heap peak: \([0-9]*\).*/\1/p' | awk '{ printf "%d", $1 / 1048576 }' || true
}

# probeable COUNT OPTION...: a sample of kernel functions that take a probe.
probeable() {
  cprobe "${@:2}" -F '(tcp_* | ext4_*) & !*.*' | sample 1 $(($1 * 2)) >names
  cprobe check names --json --no-inlines "${@:2}" >results || true
  jq -r 'select(.ok) | .spec' results | sed -n "1,$1p"
}

table_head() {
  printf '\n%s\n\n| Work | cprobe ms | perf ms | Ratio | cprobe heap MB | cprobe RSS MB | perf RSS MB |\n' "$1"
  echo '|---|--:|--:|--:|--:|--:|--:|'
}

# versus LABEL ANSWER ARGUMENT...: a row for the same arguments to both tools. Sets RATIO.
versus() {
  local our_times=() their_times=() round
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
