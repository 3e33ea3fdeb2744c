#!/usr/bin/env bash
# cprobe follow on a program, which prints where each of its objects goes.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/objects/followed-O2
SEEN='"\(.fields.id) \(.function) \(.fields.stage)"'

needs_bpf() { [[ ${ENGINE:-} != tracefs ]] || skip "follow needs BPF"; }
following() { json "$1" follow -x "$PROGRAM" "${@:2}" -- "$PROGRAM"; } # filter, arguments
printed() { grep -E "$1" output | paste -sd ' '; }

test_an_object_is_followed_across_threads_until_its_end() {
  needs_bpf
  for PROGRAM in "$CASES"/objects/followed-O{0,2}; do
    shown=$(following "$SEEN" 'submit job' --where 'job->id % 2 == 0 && job->stage == 0' --until finish \
      --show 'job->id' --show 'job->stage' --save run.db)
    same "$shown" "$(printed '^[246] ')"
    same "$(jq -sc '[(map(.address) | unique | length), (map([.object, .fields.id]) | unique), map(select(.ended).function)]' events.json)" \
      '[1,[[1,2],[2,4],[3,6]],["finish","finish","finish"]]'
    report_repeats events.json
  done
  same "$(cprobe report run.db --where '$object == 2' | jq .fields.id | uniq)" 4
}

test_a_result_is_followed_in_some_functions() {
  needs_bpf
  only_on_the_host
  shown=$(following "select(.function != \"job_new\") | $SEEN" 'job_new%return j=$retval' --where 'id == 100' --in 'm*' --in validate \
    --show 'j->id' --show 'j->stage')
  same "$shown" "$(printed '^100 ')"
  same "$(following '"\(.key[]) \(.count)"' 'submit job' --until finish --in merge --by '$function' | xargs -n 2 | sort | xargs)" \
    "finish 6 merge 12 submit 12"
  same "$(following '.stack[1].function' 'submit job' --in on_stack -g --count 2)" "main work"
}

test_an_object_on_a_goroutines_stack_is_counted() {
  needs_bpf
  only_on_the_host
  PROGRAM=$CASES/collections/dynamic-go-old
  following . 'main.note moment' >/dev/null
  has "$(<messages)" "3 of the chosen objects were on a goroutine's stack"
  following . 'os.(*File).Write f' >/dev/null
  lacks "$(<messages)" "goroutine's stack"
}

test_what_follow_refuses() {
  needs_bpf
  only_on_the_host
  refuses 1 "is not a pointer" follow -x "$PROGRAM" 'submit job->id' -- "$PROGRAM"
  refuses 1 "job_new has no parameter of type struct job*" follow -x "$PROGRAM" 'submit job' --until job_new -- "$PROGRAM"
  refuses 1 "No function that --in names" follow -x "$PROGRAM" 'submit job' --in 'main' -- "$PROGRAM"
  refuses 1 "variable of one function" follow -x "$PROGRAM" 'merge into' --show 'from->id' -- "$PROGRAM"
  refuses 2 "a point and one pointer" follow -x "$PROGRAM" submit -- "$PROGRAM"
}

run_tests "$@"
