#!/usr/bin/env bash
# The span command in programs. The expected values are those of fixtures/programs/cases/spans.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
PROGRAM=$CASES/spans/prog
BY_POINTER=(--from 'submit key=request id=request->id' --to 'answer key=done status')
BY_ID=(--from 'submit key=request->id size=request->size' --to 'answer key=done->id status')

# spans SCENARIO FILTER OPTION...
spans() { json "$2" span -x "$PROGRAM" "${@:3}" -- "$PROGRAM" "$1"; }
needs_bpf() { [[ ${ENGINE:-} != tracefs ]] || skip "span needs the BPF engine"; }

test_a_span_closes_in_another_thread() {
  needs_bpf
  same "$(spans hand-off '[.event, .comm, .fields.id, .fields.status]' "${BY_POINTER[@]}" --save run.db)" \
    "$(for i in 6 5 4 3 2 1; do echo "[\"span\",\"completer\",$i,$((1 - i))]"; done | paste -sd ' ')"
  same "$(jq .duration events.json | paste output - | awk '$2 <= $4 && $4 <= $3' | wc -l)" 6
  report_repeats events.json
  same "$(cprobe report run.db --where '$duration >= 5ms && id < 3' --by status --json | jq .key.status | sort | xargs)" "-1 0"
}

test_expressions_read_each_end_at_its_own_time() {
  needs_bpf
  same "$(spans hand-off .fields.id "${BY_POINTER[@]}" --where 'request->size + status > 300 && done->size == -1 && $duration > 1ms')" "6 5 4"
  same "$(spans hand-off .fields.id "${BY_POINTER[@]}" --where 'request->name ~ "sm*" && request->kind == WRITING || status == -5')" "6 2"
  same "$(spans hand-off '[.key[], .count, .sum]' "${BY_POINTER[@]}" --by 'request->name:string,$comm' --hist 'request->size')" \
    '["large","completer",4,1800] ["small","completer",2,300]'
  same "$(spans hand-off '[.labels[], .count]' "${BY_POINTER[@]}" --by 'request->kind')" '["READING",3] ["WRITING",3]'
}

test_a_table_by_the_function_that_opened_each_span() {
  needs_bpf
  same "$(spans hold '[.key[], .count]' --from '*cquire key=request opener=$function' "${BY_POINTER[@]:2}" --by 'opener,$function')" \
    '["acquire","answer",3]'
}

test_a_histogram_of_durations() {
  needs_bpf
  read -r count sum < <(spans hand-off '"\(.count) \(.sum)"' "${BY_POINTER[@]}" --hist '$duration' --interval 1h --duration 10min)
  same "$count $(awk -v sum="$sum" '{ least += $2; most += $3 } END { print least <= sum && sum <= most }' output)" "6 1"
}

test_each_unpaired_hit_is_counted() {
  needs_bpf
  same "$(spans unbalance .fields "${BY_ID[@]}" --save run.db)" '{"key":2,"size":21,"status":0}'
  for count in '2 spans never closed' '3 closing hits had no opening' '1 opening hit replaced' 'key could not be read for 4 hits'; do
    has "$(<messages)" "$count"
    has "$(cprobe report run.db 2>&1)" "$count"
  done
}

test_open_spans_are_listed_with_their_age_and_stack() {
  needs_bpf
  local open='select(.event == "open") | [.fields.key, .comm, .stack[0:2][].function]'
  same "$(spans unbalance "$open" "${BY_ID[@]}" --open --save run.db)" '[1,"prog","submit","abandon"] [3,"prog","submit","abandon"]'
  same "$(jq "select(.event == \"open\").duration > $(<output)" events.json | xargs)" "true true"
  same "$(jq -c 'select(.event == "span") | has("stack")' events.json)" false
  report_repeats events.json
  same "$(spans unbalance '[.event, .fields.key // .count]' "${BY_ID[@]}" --open --by status --where 'size > 2 && status == 0')" '["open",3] ["span",1]'
  same "$(spans unbalance .event "${BY_ID[@]}" --open --where '$duration > 100s')" ''
  same "$(spans unbalance .event "${BY_ID[@]}" --open --count 1)" "span open open"
  same "$(spans exec "$open" "${BY_ID[@]}" --open)" '[5,"prog","submit","abandon"]'
}

test_the_stack_is_that_of_the_opening_hit() {
  needs_bpf
  same "$(spans hand-off '[.stack[0:2][].function]' "${BY_POINTER[@]}" -g --where 'id == 2')" '["submit","hand_off"]'
}

test_without_a_key_a_thread_closes_its_own_span() {
  needs_bpf
  same "$(spans threads '.fields | "\(.first),\(.last)"' --from 'begin first=number' --to 'finish last=number' | xargs -n 1 | sort -n | xargs)" \
    "-1,-1 0,0 1,1"
  same "$(spans threads .fields.number --from 'begin number' --to 'finish number' --key number | xargs -n 1 | sort -n | xargs)" "-1 0 1"
  same "$(jq 'has("changed")' events.json | xargs)" "false false false"
}

test_without_a_key_a_goroutine_closes_its_own_span() {
  needs_bpf
  same "$(json '.fields | select(.first == .last).last' span -x "$CASES/spans/goroutines" --from 'main.begin first=number' --to 'main.finish last=number' \
    -- "$CASES/spans/goroutines" | xargs -n 1 | sort -n | xargs)" "$(seq 0 19 | xargs)"
}

test_a_pointer_is_a_key_only_within_its_process() {
  needs_bpf
  same "$(spans fork .fields.status "${BY_POINTER[@]}")" 2
  same "$(spans fork .fields.status --from 'submit key=(long)request' --to 'answer key=(long)done status')" 1
  same "$(spans re-exec .event "${BY_POINTER[@]}" --open)" open
}

test_a_return_opens_a_span() {
  needs_bpf
  same "$(spans hold '[.fields.got, .fields.status]' --from 'acquire%return key=request got=$retval' --to 'answer%return key=done status' \
    --where 'got > 10')" "[20,1] [30,2]"
  same "$(spans hold .fields.status --from 'acquire%return key=request' "${BY_POINTER[@]:2}" --where '$retval == 20')" 1
}

test_an_end_can_have_its_own_condition() {
  needs_bpf
  same "$(spans hand-off .fields.id "${BY_POINTER[@]:0:2}" --if 'request->size > 200' "${BY_POINTER[@]:2}" --if 'status != -4')" "6 4 3"
  has "$(<messages)" "1 span never closed"
  has "$(<messages)" "2 closing hits had no opening"
}

test_one_site_can_be_both_ends() {
  needs_bpf
  same "$(spans hand-off .changed.id --from 'submit id=request->id' --to 'submit id=request->id')" "[1,2] [2,3] [3,4] [4,5] [5,6]"
}

test_spans_that_do_not_fit_are_counted() {
  needs_bpf
  only_on_the_host
  read -r closed lost < <(json .count span -x "$PROGRAM" --from 'begin key=number' --to 'finish key=number' --hist '$duration' -- "$PROGRAM" flood 140000)
  same "$((closed + lost)) $((lost > 0))" "140000 1"
  has "$(<messages)" "$lost spans were lost, because the table of open spans was full"
}

test_bad_ends_are_refused() {
  local ends=(--from 'submit key=request' --to 'answer key=done') run=(-- "$PROGRAM" hold)
  refuses 1 "needs the BPF engine" span -x "$PROGRAM" "${ends[@]}" --engine tracefs "${run[@]}"
  unset ENGINE
  refuses 2 "needs --from SPEC and --to SPEC" span -x "$PROGRAM" --from submit "${run[@]}"
  refuses 1 "answer has no field 'key'" span -x "$PROGRAM" "${ends[@]:0:2}" --to answer "${run[@]}"
  refuses 1 "submit has no field 'id'" span -x "$PROGRAM" "${ends[@]}" --key id "${run[@]}"
  refuses 2 "pid=\$pid" span -x "$PROGRAM" "${ends[@]}" --key 'key,$pid' "${run[@]}"
  refuses 1 "must be an integer or a pointer" span -x "$PROGRAM" --from 'submit key=request->name:string' "${ends[@]:2}" "${run[@]}"
  refuses 1 "names 'sizes'" span -x "$PROGRAM" "${ends[@]}" --where 'sizes > 1' "${run[@]}"
  refuses 1 "--if names 'status'" span -x "$PROGRAM" "${ends[@]:0:2}" --if status "${ends[@]:2}" "${run[@]}"
  refuses 1 "is from the opening hit" span -x "$PROGRAM" "${ends[@]}" --by '*request' "${run[@]}"
}

run_tests "$@"
