#!/usr/bin/env bash
# Expressions and whole values in programs. The expected values are the constants of jobs.c.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
JOBS=$PROGRAMS/jobs/gcc-O2
FIRST_JOB='{"id":7,"name":"wash","state":4,"at":{"x":3,"y":-4},"costs":[10,-20,30],"urgent":1,"slack":-3,"is_last":0,"weight":2.5,"either":{"whole":16909060,"bytes":[4,3,2,1]}}'

in_jobs() { json "$1" trace -x "$JOBS" "${@:2}" -- "$JOBS"; } # filter, arguments
line_in_jobs() { echo "$1:$(line_of "$ROOT/fixtures/programs/jobs.c" "$@")"; }

test_a_struct_an_element_and_a_counted_text() {
  for JOBS in "$PROGRAMS"/jobs/{gcc-O0,gcc-O2,clang-O2,gcc-O2-static}; do
    same "$(in_jobs '.fields | [.job.name, .table, .text]' 'visit *job table[i] str(text, length)')" \
      '["wash",33,"hello"] ["dry",55,"bye"] [null,11,null]'
    same "$(jq -c '.fields.job | del(.link)' events.json | head -n 1)" "$FIRST_JOB"
    same "$(jq -r '.labels.job.state' events.json | xargs)" "BUSY DONE null"
  done
}

test_errno_and_thread_local_variables() {
  for JOBS in "$PROGRAMS"/jobs/{gcc-O2,clang-O0,gcc-O2-static}; do
    same "$(in_jobs '[.fields[], .labels[]?]' 'load%return $retval $errno' "$(line_in_jobs in_thread counted) mine")" \
      '[-1,2,"ENOENT"] [42] [45]'
  done
}

test_random_expressions_are_what_the_compiler_computes() {
  cprobe trace -o events -x "$PROGRAMS/random/prog" --file "$PROGRAMS/random/specs" -- "$PROGRAMS/random/prog" >computed
  same "$(wc -l <computed)" 1800
  grep -o ' e[0-9]*=[^ ]*' events | cut -d = -f 2 | diff - computed
}

test_structs_in_registers_and_as_results() {
  same "$(in_jobs '[.fields[]]' 'by_value $params' 'make_wide%return $retval' 'make_large%return $retval')" \
    '[{"x":-3,"y":4},{"first":5,"second":-6}] [{"first":9,"second":-9}] [{"a":2,"b":4,"c":6}]'
}

test_casts_and_container_of() {
  same "$(in_jobs '[.fields[]]' 'linked container_of(link, struct job, link)->id ((unsigned char *)&jobs[0].either)[1] sizeof(table)')" \
    '[8,3,20]'
}

test_an_entry_value_is_that_of_its_own_call() {
  has "$(llvm-dwarfdump --name=forgets --show-children "$JOBS")" DW_OP_entry_value
  same "$(in_jobs .fields.depth "$(line_in_jobs forgets forgotten) depth")" "0 1 2"
}

test_memory_at_the_entry_and_at_the_return() {
  same "$(in_jobs '[.fields[]]' 'fill%return p->x after=at_return(p->x)')" '[1,77]'
  has "$(<messages)" "Write at_return(p->x)"
  same "$(in_jobs '[.fields[]]' 'fill%return at_entry(p->x)')" '[1]'
  lacks "$(<messages)" at_return
}

test_conditions_on_what_is_computed() {
  same "$(in_jobs .fields.i 'visit i' --where 'job->state == DONE && table[i] % 11 == 0')" 4
  same "$(in_jobs .fields.i 'visit i' --where '!job || str(text, length) == "hello"')" "2 0"
  # What cannot be read neither holds nor fails.
  same "$(in_jobs .fields.i 'visit i' --where 'job->id != 7')" 4
  same "$(in_jobs .fields.depth 'forgets%return depth' --where '$duration > 0 && depth * 2 != 2')" "0 2"
}

test_values_as_people_read_them() {
  same "$(in_jobs '.labels.with | [.on_value, .access, .address.s_addr, .address6]' 'hooked *with')" \
    '["use","MAY_READ|MAY_RUN","127.0.0.1","::1"]'
  same "$(in_jobs '[.fields[]]' 'hooked with->port:be with->address:ipv4 with->address6:ipv6 with->access:oct with->on_value:symbol')" \
    '[80,"127.0.0.1","::1","011","use"]'
}

test_a_cut_is_marked() {
  same "$(in_jobs '[(.fields[] | length), .cut]' 'linked many table')" '[256,5,["many"]]'
  has "$(cprobe trace -x "$JOBS" 'linked many' -- "$JOBS")" ',0,...}'
}

test_a_page_that_is_not_resident_is_read() {
  expected='[42,"cold"]'
  [[ $KERNEL != 5.10 ]] || expected='[null,null]'
  same "$(in_jobs '[.fields[]]' --engine bpf 'untouched *number text:string')" "$expected"
  [[ $KERNEL != 5.10 ]] || has "$(<messages)" "cannot bring in a program's pages"
}

test_calls_show_structs_and_constant_text() {
  shown=$(cprobe calls --engine bpf load by_value make_large -- "$JOBS")
  has "$shown" 'load(path="/no/such/file") = -1;'
  has "$shown" 'by_value(p={x=-3, y=4}, w={first=5, second=-6});'
  has "$shown" 'make_large(n=2) = {a=2, b=4, c=6};'
}

test_tracefs_says_what_it_lacks() {
  refuses 1 "That takes the BPF engine" trace --engine tracefs -x "$JOBS" 'visit *job' -- "$JOBS"
}

test_both_engines_agree() {
  for program in "$PROGRAMS"/values/{gcc-O2,clang-O0}; do
    for engine in bpf tracefs; do
      cprobe trace --json -o events --engine $engine -x "$program" 'packed t->wide t->huge t->after' \
        'readings r->ratio r->weight r->colour r->next->ratio r->next->next->ratio' \
        'negative%return n $retval' 'on_stack $params' 'counting calls rows[1]' -- "$program"
      grep -o '"event":.*' events >$engine
    done
    has "$(<bpf)" '"huge":1234567890123456789'
    diff bpf tracefs
  done
}

test_losses_are_counted_exactly_under_a_flood() {
  for engine in bpf tracefs; do
    # Nothing reads the buffer until fib(15) has made its 1,973 calls.
    cprobe trace --engine $engine --json -o events.json --buffer-size 16 -x "$FIB" 'fib n' -- "$UNREAD" "$FIB" 15
    jq -es 'any(.event == "lost")' events.json
    same "$(jq -s 'map(.count // 1) | add' events.json)" 1973
  done
}

run_tests "$@"
