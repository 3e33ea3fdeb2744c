#!/usr/bin/env bash
# calls --where. The program prints each request's id, path, result and time.
# shellcheck disable=SC2016 # the dollar signs are cprobe's or awk's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
SERVER=$CASES/chosen_calls/prog
IDS='select(.event == "call" and .function == "handle_request") | .fields.id'
TREE='select(.event == "call") | "\(.depth):\(.function)(\(.fields.id // .fields.key))"'

# requests CONDITION: the ids of the requests whose printed line meets a condition of awk's.
requests() { awk "$1 { print \$1 }" output | paste -sd ' '; }

test_calls_are_chosen_by_their_results() {
  same "$(json "$TREE" calls --where '$retval < 0' --save run.db -- "$SERVER")" \
    "0:look_up(2) 0:handle_request(4) 1:look_up(4) 1:store(4) 0:handle_request(6) 1:look_up(6) 1:store(6)"
  report_repeats events.json
  same "$(json "$IDS" calls --where 'id > 4' --where '$retval == -EIO' -- "$SERVER")" "$(requests '$1 > 4 && $3 == -5')"
}

test_calls_are_chosen_by_their_durations() {
  json . calls handle_request store --where '$duration > 20ms' -- "$SERVER" >/dev/null
  # Requests 3 and 6 sleep for 30 ms. Any other is slow only if the program says so too.
  same "$(jq "$IDS | select(. % 3 == 0)" events.json | xargs)" "3 6"
  for id in $(jq "$IDS" events.json); do has "$(requests '$4 > 20000')" "$id"; done
  jq -se 'all(.[] | select(.event == "return" and .depth == 0); .duration > 20000000)' events.json
}

test_a_call_of_inside_lasts_until_its_tail_call_returns() {
  [[ ${ENGINE:-} != tracefs ]] || skip "--inside needs the BPF engine"
  local tail=$CASES/chosen_calls/tail returns='select(.event == "return")'
  same "$(json "$returns | [.function, .value]" calls --inside handle_request -- "$tail")" \
    '["handle_request",0] ["handle_request",0] ["wait_for_disk",0] ["handle_request",0] ["handle_request",-1]'
  same "$(json "$IDS" calls --inside handle_request --where '$duration >= 30ms && id > 1 && id < 4 || $retval < 0' -- "$tail")" "2 3 4"
}

test_calls_are_chosen_by_memory() {
  refuses 1 "'request->id' needs the BPF engine" calls --engine tracefs --where 'request->id == 1' -- "$SERVER"
  [[ ${ENGINE:-} != tracefs ]] || return 0
  same "$(json "$IDS" calls --where 'request->path == "/admin" || (request->method == PUT && $retval)' -- "$SERVER")" \
    "$(requests '$2 == "/admin" || $3')"
  same "$(jq -c 'select(.function == "handle_request") | .fields | keys' events.json | sort -u)" '["id","request"]'
  same "$(json "$IDS" calls handle_request --where 'served == 2' -- "$SERVER")" 3
}

test_chosen_calls_with_other_options() {
  only_on_the_host
  failing() { json "$1" calls --where 'id && $retval < 0' "${@:2}" -- "$SERVER"; }
  same "$(failing '"\(.function)=\(.calls)"' --summary --sort count | xargs -n 1 | sort | xargs)" "handle_request=2 look_up=2 store=2"
  same "$(failing "$TREE" --depth 1)" "0:handle_request(4) 0:handle_request(6)"
  same "$(failing "$TREE" --last 1)" "0:handle_request(6) 1:store(6)"
  has "$(failing "$TREE" --min-time 20ms)" "0:handle_request(6) 1:store(6)"
  cprobe calls --where 'id == 3' --format folded -o folded -- "$SERVER"
  same "$(cut -d' ' -f1 folded | sort | xargs)" "handle_request handle_request;look_up handle_request;store"
}

test_a_count_of_chosen_calls_counts_whole_calls() {
  "$SERVER" forever >served &
  eventually test -s served
  same "$(json '"\(.event):\(.function)"' calls -p $! --max-overhead off --where 'id == 4 && $retval < 0' --count 1)" \
    "call:handle_request call:look_up return:look_up call:store return:store return:handle_request"
}

# Request 2 succeeds, although one of its callees fails.
test_inside_chooses_among_its_own_calls() {
  [[ ${ENGINE:-} != tracefs ]] || skip "--inside needs BPF"
  "$SERVER" forever >served &
  eventually test -s served
  same "$(json "$TREE" calls -p $! --max-overhead off --inside handle_request --where '$retval < 0' --count 3 | xargs -n 1 | sort -u | xargs)" \
    "0:handle_request(4) 0:handle_request(6) 1:look_up(4) 1:look_up(6) 1:store(4) 1:store(6)"
  json . calls -p $! --max-overhead off --inside handle_request --where '$duration > 5ms' --count 2 >/dev/null
  jq -se '[.[] | select(.event == "return" and .depth == 0) | .function == "handle_request" and .duration > 5000000] == [true, true]' events.json
}

test_inside_is_the_root_whatever_the_patterns() {
  [[ ${ENGINE:-} != tracefs ]] || skip "--inside needs BPF"
  only_on_the_host
  same "$(json "$TREE" calls store --inside handle_request --where 'id == 5' -- "$SERVER")" "0:handle_request(5) 1:store(5)"
  same "$(json "$TREE" calls store --inside handle_request -- "$SERVER")" \
    "$(awk '{ print "0:handle_request(" $1 ") 1:store(" $1 ")" }' output | xargs)"
  json . calls --inside store --inside handle_request --where 'id == 5' -- "$SERVER" >/dev/null
  has "$(<messages)" "--where does not apply to every function of --inside"
}

test_a_condition_must_fit_the_function_of_inside() {
  [[ ${ENGINE:-} != tracefs ]] || skip "--inside needs BPF"
  only_on_the_host
  local go=$CASES/inside/go-current
  refuses 1 "'key', which is neither a parameter of handle_request" calls --inside handle_request --where '$retval == -5 || key == 3' -- "$SERVER"
  refuses 1 "main.handle returns no value" calls main.mark --inside main.handle --where '$retval < 0' -- "$go" 1
  refuses 1 'as in $retval.0' calls main.mark --inside syscall.Seek --where '$retval == 3' -- "$go" 1
}

test_a_refused_condition_names_the_cause() {
  only_on_the_host
  refuses 1 'Did you mean $duration?' calls --where 'duration > 5ms' -- "$SERVER"
  refuses 1 "names 'idd'" calls --where 'id > 1 && $retval && idd' -- "$SERVER"
  refuses 1 "Did you mean request?" calls --where 'requets' -- "$SERVER"
  objcopy --strip-debug "$SERVER" bare
  refuses 1 "has no debug information" calls --where '$retval < 0' -- ./bare
  refuses 1 'Did you mean $duration?' calls --where 'duration > 5ms' -- ./bare
}

test_conditions_on_calls_that_choose_nothing() {
  only_on_the_host
  same "$(json . calls handle_request --where 'id > 6' -- "$SERVER")" ""
  has "$(<messages)" "--where rejected all $(wc -l <output)."
  same "$(json "$IDS" calls handle_request --where '$retval / (id - 2) == 7' -- "$SERVER")" ""
  has "$(<messages)" "--where could not be evaluated for 1 of"
  refuses 1 "None of the 4 functions has everything that --where names" calls --where 'idd == 1' -- "$SERVER"
  refuses 1 "Did you mean id?" calls handle_request --where 'idd == 1' -- "$SERVER"
  refuses 1 "'result' is a local" calls --where 'result < 0' -- "$SERVER"
  refuses 1 "nope" calls --where 'request->nope' -- "$SERVER"
  refuses 1 "reads memory only when a call begins" calls --where '$errno == EIO' -- "$SERVER"
}

run_tests "$@"
