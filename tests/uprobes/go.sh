#!/usr/bin/env bash
# Go, by Debian's compiler and by a current one. The expected values are the constants of shop/main.go.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
unset ENGINE
SHOP=$PROGRAMS/shop-plain
BUILDS=("$PROGRAMS"/shop-{plain,unoptimized,current})

in_shop() { json "$1" trace -x "$SHOP" "${@:2}" -- "$SHOP"; } # filter, arguments

test_strings_slices_and_stack_arguments() {
  for SHOP in "${BUILDS[@]}"; do
    same "$(in_shop '[.fields[]]' 'main.(*Shop).Sell item codes s.name s.tags codes[1]' 'main.many $params')" \
      '["tea",[11,22],"coffee",["t","ea"],22] ["coffee",[],"coffee",["t","ea"],null] ["",[-1],"coffee",["t","ea"],null] [1,2,3,4,5,6,7,8,9,10,11]'
  done
}

test_results_in_registers_and_on_the_stack() {
  for SHOP in "${BUILDS[@]}"; do
    same "$(in_shop '[.fields[]]' 'Shop.Sell%return $retval' 'main.split%return $retval $retval.1[1]')" \
      '[[12,null]] [[0,"no codes"]] [[0,"code -1: invalid argument"]] [["coffee",[4,-5],1],-5]'
  done
}

test_interfaces_generics_and_short_names() {
  for SHOP in "${BUILDS[@]}"; do
    same "$(in_shop '.labels.thing // (.fields.thing // {} | keys[0]) // .fields.a // .fields.item' \
      'main.keep thing' 'main.larger a' 'store.Price item')" '*main.Shop {"time.Duration":"1s"} nil 3 tea tea'
  done
}

test_values_are_those_that_delve_prints() {
  SHOP=$PROGRAMS/shop-unoptimized
  printf '%s\n' 'break main.(*Shop).Sell' continue 'print item' 'print s.name' 'print codes[1]' 'print s.hours[1]' exit >script
  printed=$(HOME=$PWD dlv exec --allow-non-terminal-interactive --init script "$SHOP" | tail -n 4 | paste -sd ,)
  same "$(in_shop '[.fields[]]' --count 1 'main.(*Shop).Sell item s.name codes[1] s.hours[1]')" "[$printed]"
}

test_a_call_fires_once_though_its_stack_grows() {
  for engine in bpf tracefs; do
    same "$(in_shop .fields.n --engine $engine 'main.dive n')" "$(seq 49 -1 0 | xargs)"
    same "$(in_shop '[.fields[]]' --engine $engine 'main.dive%return n $retval' --where 'n > 47')" '[48,1176] [49,1225]'
    lacks "$(<messages)" crashes
  done
}

test_each_goroutine_has_its_own_tree() {
  for program in "$SHOP" "$PROGRAMS"/shop-{current,stripped,current-stripped}; do
    same "$(json 'select(.event == "return") | [.function, .depth, .ending, .duration >= 20000000]' calls main.nap -- "$program")" \
      "$(printf '["main.nap",0,"returned",true] %.0s' 1 2 3 4 | sed 's/ $//')"
    [[ $program == *stripped ]] || same "$(jq -s 'map(.goroutine) | unique | length' events.json)" 4
  done
}

test_calls_take_the_main_modules_packages() {
  for program in "$SHOP" "$PROGRAMS/shop-current-stripped"; do
    counts=$(json '"\(.function)=\(.calls)"' calls --summary -- "$program")
    for count in main.dive=50 main.nap=4 example.com/shop/store.Price=1 main.main.func1=1 main.main.func2=4; do has "$counts" $count; done
    lacks "$counts" runtime.
  done
}

test_a_functions_lines() {
  line=$(grep -n 'the bottom' "$ROOT/fixtures/programs/shop/main.go" | cut -d : -f 1)
  start=$(grep -n '^func dive' "$ROOT/fixtures/programs/shop/main.go" | cut -d : -f 1)
  has "$(cprobe -x "$SHOP" -L main.dive)" "return 0 // the bottom"
  SHOP=$PROGRAMS/shop-unoptimized
  same "$(in_shop .fields.n "main.dive:$((line - start)) n")" 0
}

is_probed() { [[ -s events.json ]]; }

test_a_server_under_load_loses_no_request() {
  "$SHOP" 127.0.0.1:8003 &
  server=$!
  eventually curl -sf -o answer http://127.0.0.1:8003/
  while [[ ! -e enough ]]; do curl -sfZ "http://127.0.0.1:8003/{alice,bob}?[1-10]" || echo failed; done >answers 2>/dev/null &
  load=$!
  specs=(-p "$server" -x "$SHOP" 'main.handler r.URL.Path r.Method' 'main.lookup%return $retval $duration')
  json . trace "${specs[@]}" --where 'Path == "/alice"' --count 60 >/dev/null
  same "$(jq -c '.fields | [.Path, .Method] | select(.[0])' events.json | sort -u)" '["/alice","GET"]'
  same "$(jq -c '.fields | select(.duration > 0) | .arg1' events.json | sort -u | xargs -d '\n')" '["","unknown"] ["admin",null]'
  rm events.json
  "$CPROBE" trace --json -o events.json "${specs[@]}" 'main.dive%return n' &
  eventually is_probed
  kill -KILL $!
  eventually is_as_found
  touch enough
  wait "$load"
  same "$(sort -u answers)" $' unknown 465\nadmin <nil> 465'
}

run_tests "$@"
