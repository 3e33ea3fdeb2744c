#!/usr/bin/env bash
# Names as compilers spell them, and what is said of those that lead to other code or to none.
# shellcheck disable=SC2016 # $vars is cprobe's
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
NAMES=$CASES/printed_names/bin

test_closures_and_operators_in_every_query() {
  while IFS='|' read -r program name text; do
    has "$(cprobe -x "$NAMES/$program" -L "$name")" "$text"
    cprobe -x "$NAMES/$program" -F "$name" | grep -q .
    has "$(cprobe -x "$NAMES/$program" -V "$name")" '@<'
    has "$(cprobe -q -x "$NAMES/$program" -D "e=$name%return")" '/e '
    has "$(cprobe -q -x "$NAMES/$program" -D "e=$name:0")" '/e '
  done <<'ROWS'
rust|app::serve::{async_fn#0}|block.await
rust|app::main::{closure#1}|m + 2
rust|app::main::{{closure}}::{closure#0}@61|m + 1
rust-v0|app::twice::<u8>::{closure#0}||| value
gcc|main::{lambda(int)#2}::operator()|n + 27
gcc|shop::Price::each(int) const::{lambda(int)#1}::operator()|m + 19
gcc|shop::Price::operator long unsigned int|sink = 4
gcc|shop::operator<< <int>|+ 21
clang|shop::Price::operator const char *|sink = 5
clang|operator""_cents|n + 25
go-current|main.(*List[go.shape.int]).Push|append
go-current|main.Same[go.shape.string]|return value
go-old|example.com/names/store%2ev2.Open|&Server{}
ROWS
}

test_an_argument_may_follow_an_operator() {
  has "$(cprobe -x "$NAMES/gcc" -D 'Price::operator char const* this->cents')" " cents="
  has "$(cprobe -x "$NAMES/gcc" -D 'Price::operator new size')" " size="
  has "$(cprobe -x "$NAMES/gcc" -D 'Price::operator bool cents')" " cents="
}

test_a_filter_may_have_half_of_a_receiver() {
  for filter in '*Server).Put' 'example*.(*Serv*Put' '*Server).Put & !(main* | none)'; do
    has "$(cprobe -x "$NAMES/go-current" -F "$filter")" 'store%2ev2.(*Server).Put'
  done
}

test_a_go_function_without_its_package_gets_a_suggestion() {
  refuses 1 "Did you mean main.apply" -x "$NAMES/go-current" -D apply
  refuses 1 "Did you mean main.apply" -x "$NAMES/go-current" -D aplpy
  refuses 1 "Did you mean example.com/names/store%2ev2.(*Server).Put" -x "$NAMES/go-old" -D Put
  refuses 1 "Did you mean main.(*Shop).Sell" -x "$PROGRAMS/shop-stripped" -D Sell
}

test_an_inlined_function_is_not_said_to_be_missing() {
  for spec in tick%return tick+4; do
    said=$(exits 1 -x "$CASES/many/prog" -D "$spec" 2>&1)
    has "$said" "it is always inlined"
    lacks "$said" "not found"
  done
}

test_one_warning_names_all_missing_variables() {
  said=$(cprobe -x "$CASES/optimized/prog" -D 'derived $vars' 2>&1 >/dev/null)
  same "$(wc -l <<<"$said")" 1
  has "$said" "2 values are left out of derived. For 'plus', 'triple': It has to be computed"
}

test_a_definition_shrinks_to_the_kernels_limit() {
  definition=$(cprobe -x "$CASES/oversized/prog" -D 'definition;*here* $vars' 2>said)
  ((${#definition} > 3000 && ${#definition} < 4094))
  has "$(<said)" "$((121 + 2 - $(wc -w <<<"$definition"))) values are left out"
}

test_one_warning_names_all_variants_with_shared_code() {
  said=$(cprobe -x "$LIBC" -D memcpy 2>&1 >/dev/null)
  same "$(matching -c "shares its code" <<<"$said")" 1
  has "$said" memmove
}

test_functions_folded_across_units_draw_a_warning() {
  for program in "$CASES"/icf/{lld,gold,lto,lld-c++,gold-c++}; do
    same "$(nm "$program" | awk '/grow_/ { print $1 }' | uniq | wc -l)" 1
    has "$(cprobe -x "$program" -D grow_a 2>&1)" "grow_a shares its code with the identical grow_b"
    has "$(cprobe -x "$program" -D grow_b 2>&1)" "grow_b shares its code with the identical grow_a"
    lacks "$(cprobe -x "$program" -D alone -D other_name 2>&1)" shares
  done
  for program in "$CASES"/icf/{lld,gold,gold-c++}; do
    has "$(cprobe -x "$program" -D shrink_a:2 2>&1)" "the identical shrink_b"
  done
}

test_a_loop_at_the_start_of_any_copy_draws_a_warning() {
  for program in "$CASES"/loop_heads/{gcc,clang}; do
    for point in spin spin:1 drain; do has "$(cprobe -x "$program" -D $point 2>&1)" "fires on each turn"; done
    lacks "$(cprobe -x "$program" -D is_busy -D spin:3 2>&1)" "each turn"
  done
}

test_thread_locals_of_an_arm64_library() {
  echo 'show exported own' >specs
  has "$(cprobe check specs -x "$CASES/descriptors/near-arm64.so")" "1 site (trace only)"
}

# It stands for a server that accepts a request and then says nothing, but only the first time.
stall_and_ask_again() {
  ip link set lo up
  perl -e 'socket(S, 2, 1, 0); bind(S, pack("Sna4x8", 2, 8002, "\x7f\0\0\1")) or die; listen(S, 9); open(F, ">listening");
    $SIG{PIPE} = "IGNORE"; open(F, "served"); read(F, $file, -s "served");
    while (accept(my $client, S)) { push @held, $client; next unless -e "awake"; while (<$client> =~ /\S/) {}
      syswrite($client, "HTTP/1.0 200 OK\r\nContent-Length: " . length($file) . "\r\n\r\n$file"); close($client) }' &
  trap 'kill $!' EXIT
  eventually test -e listening
  export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
  DEBUGINFOD_TIMEOUT=1 refuses 1 "timed out" -x ./stripped -D 'fib n'
  touch awake
  has "$(cprobe -x ./stripped -D 'fib n')" " n="
}

test_a_download_that_timed_out_can_be_tried_again() {
  unshare -rn true || skip "this user cannot make a network namespace"
  cp "$PROGRAMS/fib" served
  strip -o stripped served
  unshare -rn bash "$SUITE" stall_and_ask_again
}

run_tests "$@"
