#!/usr/bin/env bash
# Recording on arm64, with a cross-built cprobe.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
FIB=$PROGRAMS/arm64-fib
READ_77=(dd if=/dev/zero of=/dev/null bs=77 count=2 status=none)

test_the_kernel_with_dwarf_and_with_btf() {
  for source in --no-inlines --btf; do
    same "$(json '.fields | [.name, .count, .ret]' trace $source --where 'count == 77' \
      "vfs_read%return name=file->f_path.dentry->d_name.name:string count ret=\$retval" -- "${READ_77[@]}")" \
      '["zero",77,77] ["zero",77,77]'
  done
}

test_system_calls_and_a_tracepoints_arguments_and_fields() {
  same "$(json '[.fields[]]' trace "syscall:execve%return filename strv(argv) \$retval" "syscall:write%return fd count \$retval \$syscall" \
    'sched:sched_process_exec bprm->argc filename' -- perl -e 'exec "/bin/sh", "-c", "echo four"' | sed 's/^[^ ]* //')" \
    '[3,"/bin/sh"] ["/bin/sh",["/bin/sh","-c","echo four"],0] [1,5,5,"write"]'
}

test_a_kernel_stack() {
  has "$(json '[.stack[].function] | join(",")' trace --btf -g 'vfs_read count' --where 'count == 77' -- "${READ_77[@]}")" \
    "__arm64_sys_read,invoke_syscall"
}

test_a_programs_values() {
  for program in "$PROGRAMS"/arm64{,-O0}; do
    same "$(json '.fields[]' trace -x "$program" 'on_stack g h i' 'packed t->wide t->after' 'counting:4 calls' \
      "negative%return n r=\$retval" -- "$program" | tr ' ' '\n' | sort -n | xargs)" "-9 -9 -7 7 7 8 41 42 1000000007"
  done
}

test_results_after_tail_calls() {
  program=$CASES/exits/arm64/prog
  json . trace -x "$program" "to_*%return result=\$retval" -- "$program" >/dev/null
  same "$(jq -r '"\(.event | sub(".*:"; "") | sub("__return"; "")) \(.fields.result)"' events.json | sort | xargs)" "$(sort output | xargs)"
  same "$(json '[.fields[]]' trace -x "$program" "by_*%return n \$retval" -- "$program")" "[4,null] [1,null]"
}

test_a_programs_stack() {
  same "$(json '[.stack[].function] | .[:index("main") + 1] | join(",")' trace -g -x "$FIB" fib -- "$FIB" 2)" \
    "fib,main fib,fib,main fib,fib,main"
}

# The kernel saves the thread pointer only when a task is switched out.
test_thread_locals_just_after_an_exec() {
  pair=("$CASES"/after_exec/{first,second})
  json . trace -x "${pair[1]}" "look has_slept own error=\$errno" -- "${pair[@]}" "${pair[@]}" "${pair[@]}" >/dev/null
  same "$(jq -c '.fields | select(.has_slept == 1) | [.own, .error]' events.json | xargs)" "[1234,33] [1234,33] [1234,33]"
  same "$(jq -c '.fields | select(.has_slept == 0) | [.own // 1234, .error // 33]' events.json | xargs)" "[1234,33] [1234,33] [1234,33]"
}

test_calls() {
  same "$(json 'select(.function == "fib") | if .event == "call" then .fields.n else "=\(.value)" end' calls -- "$FIB" 2)" "2 1 =1 0 =0 =1"
}

test_a_recording_from_x86_64() {
  cp "$CASES/saved/version-1.db" run.db
  report_repeats "$CASES/saved/version-1.txt"
}

test_lines() {
  same "$(json '.value // .fields.n // empty' lines -x "$FIB" fib -- "$FIB" 2)" "2 1 1 0 0 1"
}

test_graph() {
  calls=$(json 'select(.event == "call") | "\(.depth):\(.function)"' graph --btf vfs_read --depth 2 -- "${READ_77[@]}")
  has "$calls" "0:vfs_read"
  same "$(grep -o 1:read_zero <<<"$calls" | wc -l)" 2
}

run_tests "$@"
