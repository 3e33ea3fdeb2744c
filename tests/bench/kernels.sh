#!/usr/bin/env bash
# Questions about a kernel.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"

single_queries() {
  local ratios=() label point action answer
  while IFS='|' read -r label point; do
    for action in -L -V -D; do
      case $action in -L) answer='^<' ;; -V) answer='@<' ;; -D) answer='^p:' ;; esac
      [[ "$action $label" != '-L glob' ]] || continue # perf has none
      [[ $label != *misspelt* ]] || answer='not found|Failed to find'
      versus "$action $label" "$answer" "${target[@]}" --max-probes=100000 "$action" "$point"
      is_comparing || ratios+=("$RATIO")
    done
  done <<POINTS
function|vfs_read
function's line|getname_flags:$line
inlined function|audit_getname
file's line|fs/namei.c:$absolute
glob|inet_csk_*
misspelt name|getname_flgas
POINTS
  is_comparing || summary=$(printf '%s\n' "${ratios[@]}" | sort -g |
    awk '{ sum += log($1) } NR == 1 { least = $1 } END { printf "geometric mean %.1fx, least %.1fx", exp(sum / NR), least }')
}

batch() {
  local specs=() ours theirs
  for name in $(probeable 100 "${target[@]}"); do specs+=(-D "$name"); done
  if is_comparing; then
    against_baseline '100 specs' '^p:' "${target[@]}" "${specs[@]}"
    return
  fi
  ours=$(milliseconds "$CPROBE" "${target[@]}" "${specs[@]}")
  answered '^p:' cprobe
  theirs=$(milliseconds perf probe "${target[@]}" "${specs[@]:0:20}")
  answered '^p:' perf
  theirs=$(ratio "$theirs" 0.1)
  echo "| 100 specs (perf: ten, times ten) | $ours | $theirs | $(ratio "$theirs" "$ours")x |" \
    "$(heap_megabytes "$CPROBE" "${target[@]}" "${specs[@]}") | | |"
}

for kernel in 6.1 6.12; do
  source=$KERNELS/$kernel/source
  target=(-k "$KERNELS/$kernel/vmlinux" -s "$source")
  line=$(line_of "$source/fs/namei.c" getname_flags 'result->aname = NULL')
  absolute=$(grep -n -m 1 'result->aname = NULL' "$source/fs/namei.c" | cut -d: -f1)
  table_head "Linux $(<"$KERNELS/$kernel/release")"
  single_queries
  batch
  versus -F vfs_read "${target[@]}" -F
  ROUNDS=1 versus "-D inet_*" '^p:' "${target[@]}" --max-probes=100000 -D 'inet_*'
  ROUNDS=1 versus "-D atomic_read" '^p:' "${target[@]}" --max-probes=100000 -D atomic_read
  is_comparing || printf '\nThe 17 single queries: %s.\n' "$summary"
done
