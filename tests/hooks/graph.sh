#!/usr/bin/env bash
# The kernel's tree through BPF's hooks.
# shellcheck disable=SC2016 # the dollar signs are another shell's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"

test_arguments_results_and_errors() {
  json . graph --values --btf do_sock_setsockopt --exclude sockopt_lock_sock -- "$PROGRAMS/failing" setsockopt >/dev/null
  same "$(jq -c 'select(.function == "do_tcp_setsockopt") | if .event == "call" then [.fields.level, .fields.optname] else .value_label // .value end' \
    events.json | head -n 4 | xargs)" "[6,2] 0 [6,2] -EINVAL"
  jq -se 'any(.function == "release_sock" and .event == "return" and .value == null and .depth > 1)' events.json
  lacks "$(<events.json)" sockopt_lock_sock
}

test_tasks_are_chosen_by_cgroup() {
  mkdir groups
  mount -t cgroup2 none groups
  mkdir groups/chosen
  counts=$(json 'select(.event == "call") | .fields.count | select(. == 77 or . == 78)' graph --values --depth 1 --cgroup groups/chosen vfs_read -- sh -c \
    'dd if=/dev/zero of=/dev/null bs=77 count=1; echo $$ >groups/chosen/cgroup.procs; dd if=/dev/zero of=/dev/null bs=78 count=1') || true
  rmdir groups/chosen
  umount groups
  same "$counts" 78
}

test_calls_are_chosen_by_memory_and_results() {
  chosen=$(json 'select(.event == "return") | "\(.fields.count):\(.value)"' graph vfs_read --btf --depth 1 \
    --where 'path(file) == "/dev/zero" && count > 77 || $retval == -EISDIR' -- sh -c \
    'for from in "/dev/zero bs=77" "/dev/zero bs=78" "/dev/null bs=79" "/ bs=80"; do dd if=$from of=/dev/null count=1; done; true')
  same "$chosen" "78:78 80:-21"
  refuses 1 "Did you mean count?" graph vfs_read --btf --where 'cuont > 1' -- true
}

run_tests "$@"
