#!/usr/bin/env bash
# The recipes that stand for bcc's tools, run as docs/recipes.md has them, with only BTF. The expected values are the workloads'
# own, and on 6.12 also those of bpftrace, which runs recipes.bt at the same time.
# shellcheck disable=SC2016 # the dollar signs are jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
without_kernel_dwarf "$@"

# recipe HEADING FILTER: the JSON of the command under that heading, through jq --slurp. Its workload's output is left in HEADING.out.
recipe() {
  local line words
  line=$(sed -n "/^### $1/,/^\$/!d; :next; n; /^# cprobe /!b next; s/^# cprobe //p; q" "$ROOT/docs/recipes.md")
  mapfile -t words < <(xargs -n 1 printf '%s\n' <<<"$line")
  # A scenario of system_calls runs under its own name, by which bpftrace knows it.
  if [[ ${words[-2]} == ./system_calls ]]; then
    ln -sf "$CASES/system_calls/prog" "${words[-1]}"
    words[-2]=./${words[-1]}
  fi
  cprobe "${words[0]}" --json -o events.json "${words[@]:1}" >"$1.out"
  jq -crs "$2" events.json
}

# within HEADING TOTAL: prints whether the nanoseconds are within the bounds that the workload printed.
within() { awk -v total="$2" '{ print ($3 <= total && total <= $4 ? "true" : $3 " " total " " $4) }' "$1.out"; }
count_and_time() { echo "${2% *} $(within "$1" "${2#* }")"; } # heading, "COUNT TOTAL"

run_recipes_of_system_calls() {
  same "$(recipe opensnoop '[.[-5:][].fields | [.filename, .arg2]]')" \
    '[["/etc/passwd",3],["/etc/group",3],["/no/such/file",-2],[null,-14],[null,-14]]'
  ours[opensnoop]=$(jq -s length events.json) ours[open_errors]=$(jq -s 'map(select(.fields.arg2 < 0)) | length' events.json)
  same "$(recipe execsnoop 'map(select(.fields.argv[0] | . == "missing" or . == "true").fields | [.filename, .argv[2], .arg3])')" \
    '[["/no/such/program",null,-2],["/bin/true","cold one",0]]'
  same "$(recipe killsnoop 'map(.fields.sig), (.[0] | .fields.pid == .pid), .[1].fields.pid' | xargs)" "[10,15] true 5000000"
  same "$(recipe syscount 'map([.key[], .count])')" '[["getppid",1000],["getuid",300]]'
  ours[execsnoop]=2 ours[killsnoop]=2 ours[signals]=25 ours[syscount]=1000
  ours[tcpretrans]=$(recipe tcpretrans 'map(select(.labels.daddr_v6 == "::ffff:127.0.0.1" and .fields.dport == 7007)) | length')
  same "retransmitted ${ours[tcpretrans]}" "$(<tcpretrans.out)"
}

run_recipes_of_waits() {
  local spans='"\(length) \(map(.duration) | add)"' row='"\(.count) \(.sum)"'
  same "$(count_and_time biolatency "$(recipe biolatency ".[] | select(.key[] == \"vda\") | $row")")" "50 true"
  ours[runqlat]=$(count_and_time runqlat "$(recipe runqlat ".[] | select(.key[] == \"starved\") | $row")")
  same "$((${ours[runqlat]% *} >= 5)) ${ours[runqlat]#* }" "1 true"
  same "$(count_and_time tcplife "$(recipe tcplife "map(select(.fields | .dport == 8022 and .sent == 5)) | $spans")")" "3 true"
  same "$(count_and_time 'A lock' "$(recipe 'A lock' \
    "map(select(any(.stack[0:2][]; .function | test(\"pipe_write\")))) | $spans")")" "2 true"
}

start_bpftrace() {
  bpftrace -f json "$ROOT/tests/guest/recipes.bt" -B none >theirs.json 2>theirs.messages &
  PATIENCE=600 eventually grep -q attached_probes theirs.json
  PATIENCE=600 eventually has_settled $!
}

# bpftrace waits for events only once all of its probes are attached.
has_settled() { grep -q 'ep_poll\|epoll' "/proc/$1/wchan"; }

compare_with_bpftrace() {
  local name
  theirs() { jq -r --arg name "@$1" '.data[$name] // empty | if type == "object" then "\(.count) \(.total)" else . end' theirs.json; }
  kill -INT $!
  wait $!
  for name in opensnoop open_errors execsnoop killsnoop signals syscount tcpretrans; do same "$name ${ours[$name]}" "$name $(theirs $name)"; done
  same "$(count_and_time biolatency "$(theirs biolatency)")" "50 true"
  same "$(count_and_time runqlat "$(theirs runqlat)")" "${ours[runqlat]}"
  same "$(count_and_time tcplife "$(theirs tcplife)")" "3 true"
  same "$(count_and_time 'A lock' "$(theirs mutex)")" "2 true"
}

test_the_recipes_for_bccs_tools() {
  [[ $KERNEL != 5.10 ]] || skip "the recipes name members that 5.10 lacks"
  [[ ${ENGINE:-bpf} == bpf ]] || skip "the recipes need the BPF engine"
  declare -A ours
  ip link set lo up
  ln -s "$CASES/waits/waits" .
  # bpftrace is slow to start, which a stand-in for cprobe need not wait for.
  has "$(cprobe --version)" cprobe
  [[ $KERNEL != 6.12 ]] || start_bpftrace
  run_recipes_of_system_calls
  run_recipes_of_waits
  [[ $KERNEL != 6.12 ]] || compare_with_bpftrace
}

run_tests "$@"
