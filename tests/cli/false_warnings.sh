#!/usr/bin/env bash
# Warnings about unrolled loops and shared code appear only where they apply.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_the_stores_of_a_struct_are_not_an_unrolled_loop() {
  cat >stores.c <<'END'
struct triple { long a, b, c; };
volatile long sink;
struct triple make(long n)
{
	return (struct triple){n, 77, sink};
}
void fill(void)
{
	for (int i = 0; i < 4; i++)
		sink = i;
}
int main(void) { return 0; }
END
  clang -g -O2 -o stores stores.c
  lacks "$(cprobe -x stores -D stores.c:5 2>&1)" "unrolled loop"
  has "$(cprobe -x stores -D stores.c:10 2>&1)" "unrolled loop"
}

test_a_rust_function_does_not_share_code_with_itself() {
  cat >twins.rs <<'END'
use std::hint::black_box;
struct S(u64);
impl S {
    #[inline(never)] fn one(&self) -> u64 { self.0.wrapping_mul(self.0) ^ 3 }
    #[inline(never)] fn two(&self) -> u64 { self.0.wrapping_mul(self.0) ^ 3 }
}
#[inline(never)] fn head<T: Copy>(all: &[T]) -> T { all[0] }
fn main() {
    black_box((black_box(&S(1)).one(), black_box(&S(2)).two()));
    black_box((head(black_box(&[1u64][..])), head(black_box(&[1i64][..]))));
}
END
  rustc -g -O -C symbol-mangling-version=v0 -C link-dead-code twins.rs
  same "$(nm -C twins | awk '/twins::head/ { print $1 }' | uniq -c | awk '{ print $1 }')" 2
  has "$(cprobe -x twins -D S::one 2>&1)" "S::one shares its code with the identical <twins::S>::two"
  lacks "$(cprobe -x twins -D twins::head 2>&1)" "shares its code"
}

run_tests "$@"
