#!/usr/bin/env bash
# A traced program prints what it does untraced, and ends with the same status.
# shellcheck disable=SC2016 # the dollar signs are cprobe's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
DEMANDING=$CASES/demanding/prog
MISPLACED=$CASES/misplaced/prog

# untraced COMMAND...: notes what it does, for `unharmed` to compare with.
untraced() {
  command=("$@") status=0
  "$@" >expected 2>&1 </dev/null || status=$?
  test -s expected
}

# unharmed ARGUMENT...: records that command. The recording must have seen something.
unharmed() {
  rm -f results
  exits "$status" "$@" -q -o results -- "${command[@]}" >printed 2>&1 </dev/null
  diff expected printed
  test -s results
}

# unharmed_by_all FILE FUNCTIONS [LINES-FILE]: under each kind of recording, on each engine.
unharmed_by_all() {
  for engine in ${ENGINE:-bpf tracefs}; do
    unharmed trace --engine "$engine" -x "$1" '*%return' --by '$pid'
    unharmed calls --engine "$engine" -x "$1" --summary
    unharmed lines --engine "$engine" -x "${3:-$1}" "$2"
    unharmed leaks --engine "$engine"
  done
}

test_a_demanding_program() {
  untraced "$DEMANDING" coroutines exceptions threads jumps signal_stack backtraces userfaultfd sandbox processes
  for sign in 'second got 101' 'caught 3' 'cleanup ran, cancelled' 'userfaultfd s supplied' 'sandbox ended with 0x2a00'; do has "$(<expected)" "$sign"; done
  unharmed_by_all "$DEMANDING" 'step_*'
}

test_coroutines_have_their_own_returns() {
  same "$(STATUS=3 json '[.fields[]]' trace -x "$DEMANDING" 'step_yield%return task $retval' -- "$DEMANDING" coroutines)" '[0,100] [1,101]'
}

test_a_page_that_the_program_has_yet_to_supply_is_not_waited_for() {
  untraced "$DEMANDING" userfaultfd
  unharmed calls --engine bpf step_supply
  has "$(<results)" 'step_supply(page=?);'
  unharmed trace --engine bpf -x "$DEMANDING" 'step_supply page:string *page'
  has "$(<results)" 'page_string=? page=?'
}

test_tracefs_follows_no_pointer_in_a_process_with_such_pages() {
  "$DEMANDING" userfaultfd pause_for_ever >printed &
  eventually test -s printed
  refuses 1 "uses userfaultfd" trace --engine tracefs -p $! 'step_supply page:string'
  cprobe trace --engine tracefs -p $! 'step_supply page' --duration 0.1
  ENGINE='' cprobe trace -p $! 'step_supply page:string' --duration 0.1
}

# real_program PATH: copies it here, and keeps the probes off the system's own libraries.
real_program() {
  [[ $KERNEL == host || -n ${IN_PLACE_OF_HOST:-} ]] || skip "real programs are traced on the host, where that takes seconds"
  # The host runs this suite once for each engine.
  [[ $KERNEL != host ]] || ENGINE=${ENGINE:-bpf}
  cp "$1" program
  mapfile -t libraries < <(ldd program | grep -o '=> /[^ ]*' | cut -c 4-)
  private_copy "${libraries[@]}"
}

test_python() {
  # GLib abandons its table of interned strings each time that it outgrows it, as with this many functions.
  export LSAN_OPTIONS=detect_leaks=0
  real_program /usr/bin/python3.11
  untraced ./program -S -I -c '
def primes(n):
    yield from (k for k in range(2, n) if all(k % d for d in range(2, k)))
try:
    print(sorted(primes(60), key=str), {n: n ** n for n in range(20, 24)}[23] // 0)
except ZeroDivisionError as error:
    print(error, list(primes(60)))
raise SystemExit(4)'
  unharmed_by_all ./program 'long_*'
}

test_lua() {
  real_program /usr/bin/lua5.4
  untraced ./program -e '
local squares = coroutine.wrap(function() for n = 1, 200 do coroutine.yield(n * n) end error("spent") end)
local all = {}
print(pcall(function() while true do all[#all + 1] = squares() end end))
table.sort(all, function(a, b) return tostring(a) < tostring(b) end)
print((table.concat(all, " "):gsub("%d%d%d+", string.reverse)))
os.exit(5)'
  unharmed_by_all ./program __vfprintf_internal "$LIBC"
}

test_sqlite() {
  real_program /usr/bin/sqlite3
  untraced ./program :memory: '
create table t(n integer primary key, name text);
with recursive c(n) as (select 1 union all select n + 1 from c where n < 300) insert into t select n, printf("%x", n * n) from c;
create index by_name on t(name);
select length(name), count(*), max(name) from t group by 1;
select nosuch from t'
  unharmed_by_all "$(printf '%s\n' "${libraries[@]}" | grep libsqlite3)" _int_free "$LIBC"
}

test_a_long_nop_keeps_the_red_zone() {
  untraced "$MISPLACED"
  offset=$(nm "$MISPLACED" | awk '$3 == "long_nop" { nop = $1 } $3 == "keeps_below" { start = $1 } END { print "0x" nop " - 0x" start }')
  unharmed trace -x "$MISPLACED" "keeps_below+$((offset))"
  same "$(wc -l <results)" 3
}

test_an_address_inside_an_instruction_is_refused() {
  untraced "$MISPLACED"
  line=$(grep -n 'the false one' "$CASES/misplaced/prog.c" | cut -d : -f 1)
  for spec in "prog.c:$line" inside; do
    refuses 1 "in the middle of an instruction" trace -x "$MISPLACED" "$spec" -- "$MISPLACED"
  done
  unharmed lines -x "$MISPLACED" split
  unharmed calls
}

run_tests "$@"
