#!/usr/bin/env bash
# Resolving specs in the vmlinux of $KERNEL, offline.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
VMLINUX=$KERNELS/$KERNEL/vmlinux
SOURCE=$KERNELS/$KERNEL/source
LINE=$(line_of "$SOURCE/fs/namei.c" getname_flags 'result->aname = NULL')

kernel() { cprobe -k "$VMLINUX" -s "$SOURCE" "$@"; }

test_a_macros_nested_member_is_suggested() {
  has "$(grep 'define sk_num' "$SOURCE/include/net/sock.h")" __sk_common.skc_num
  refuses 1 "has no member sk_num. Did you mean __sk_common.skc_num?" -k "$VMLINUX" -D 'tcp_close sk->sk_num'
}

test_lines() {
  same "$(kernel -L "getname_flags:$LINE+1" | tail -n 1)" "$(printf '%7d  \tresult->aname = NULL;' "$LINE")"
  blank=$(kernel -L "getname_flags:0-$LINE" --json | jq -s 'map(select(.text == "")) | last | .offset')
  refuses 1 "and getname_flags:$((blank + 1))." -k "$VMLINUX" -D "getname_flags:$blank"
  has "$(cprobe -k "$VMLINUX" -L getname_flags 2>&1)" "Give its tree with -s"
}

test_a_site_is_named_by_its_symbol_and_agrees_with_gdb() {
  site=$(kernel -V "getname_flags:$LINE" --json)
  address=$(jq -r .address <<<"$site")
  answers=$(gdb -batch -ex "info symbol $address" -ex "info line *$address" "$VMLINUX")
  # gdb leaves out a clone's number.
  has "$answers" "$(jq -r '.site | sub("(\\.0)?\\+"; " + ")' <<<"$site") in section"
  has "$answers" "Line $(grep -n -m 1 'result->aname = NULL' "$SOURCE/fs/namei.c" | cut -d: -f1) of"
  has "$(jq -c '.variables' <<<"$site")" '"name":"result","type":"struct filename*"'
  has "$(kernel -D "getname_flags:$LINE pathname=result->name:string")" \
    "p:probe/getname_flags_L$LINE $(jq -r .site <<<"$site") pathname=+0(+0(%"
}

test_a_fragment_is_not_a_call() {
  lacks "$(kernel -D getname_flags)" ".part"
  has "$(kernel -D getname_flags)" "getname_flags+0"
}

test_a_repeated_name_is_given_from_text() {
  name=$(nm "$VMLINUX" | awk '$2 == "t" && $3 ~ /^[a-z][a-z_]*_show$/ { print $3 }' | sort | uniq -d | sed -n 1p)
  text=$(nm "$VMLINUX" | awk '$3 == "_text" { print $1 }')
  test -n "$name"
  same "$(kernel --no-inlines -D "$name" | sed 's/.* _text+//' | sort | xargs)" \
    "$(nm "$VMLINUX" | awk -v name="$name" '$3 == name { print $1 }' | while read -r at; do echo $((0x$at - 0x$text)); done | sort | xargs)"
}

test_refused_sites_are_skipped_with_a_reason() {
  kernel -D audit_dummy_context >definitions 2>warnings
  (($(wc -l <definitions) > 60))
  has "$(<warnings)" "is a notrace function, skip it."
  refuses 1 "is blacklisted function, skip it." -k "$VMLINUX" -D do_int3
  refuses 1 "__init" -k "$VMLINUX" -D start_kernel
  refuses 1 "middle of an instruction" -k "$VMLINUX" -D vfs_read+2
  refuses 1 "per-CPU" -k "$VMLINUX" -D 'schedule runqueues.nr_running'
}

# The offset from _text of each entry in the running kernel's list. A boot is slow, so it is kept.
blacklist() {
  local kept text start
  kept=$ROOT/build/blacklists/$(<"$KERNELS/$KERNEL/release")
  if [[ ! -s $kept ]]; then
    "$ROOT/fixtures/boot" "$KERNEL" sh -c 'grep -m 1 " _text$" /proc/kallsyms && cat /sys/kernel/debug/kprobes/blacklist' >listed
    read -r text _ <listed
    awk 'NF == 2 { sub("-", " "); print }' listed |
      while read -r start _; do echo $((start - 0x$text)); done >offsets
    install -D -m 644 offsets "$kept.$$"
    mv "$kept.$$" "$kept"
  fi
  cat "$kept"
}

test_every_entry_of_the_kernels_blacklist_is_refused() {
  blacklist >entries
  (($(wc -l <entries) > 300))
  text=$(nm "$VMLINUX" | awk '$3 == "_text" { print $1 }')
  while read -r start; do printf '%#x\n' $((0x$text + start)); done <entries | sort -u >specs
  exits 1 check specs -k "$VMLINUX" --json >results
  same "$(jq -r .spec results)" "$(<specs)"
  same "$(jq -c 'select(.ok or (tostring | contains("is blacklisted function") | not))' results)" ""
}

test_sites_that_lack_a_variable_get_a_sibling_event() {
  kernel -D 'atomic_inc v' >definitions 2>warnings
  has "$(<warnings)" "which get an event of their own"
  same "$(grep -c '^p:probe/atomic_inc .* v=' definitions)" "$(grep -c '^p:probe/atomic_inc ' definitions)"
  grep -q '^p:probe/atomic_inc_[0-9]* [^ ]*$' definitions
}

test_a_global_that_only_the_linker_defines() {
  distance=$(nm "$VMLINUX" | awk '$3 == "jiffies" { a = $1 } $3 == "_text" { b = $1 } END { print "0x" a " - 0x" b }')
  has "$(kernel -D 'vfs_read jiffies')" "jiffies=@_text+$((distance)):u64"
}

test_misspelt_names() {
  refuses 1 "Did you mean getname_flags" -k "$VMLINUX" -D getname_flgas
  refuses 1 "Did you mean audit_getname" -k "$VMLINUX" -D audit_getnmae
  refuses 1 "Did you mean __do_sys_close" -k "$VMLINUX" -D sys_close
}

test_the_line_of_an_oops() {
  read -r start size < <(nm -S "$VMLINUX" | awk '$4 == "tcp_v4_connect" { print "0x" $1, "0x" $2 }')
  for offset in 0x57 0x101; do
    expected=$(llvm-symbolizer -e "$VMLINUX" --output-style=JSON "$(printf %#x $((start + offset)))" | jq '.[0].Symbol[].Line')
    same "$(kernel -L "$(printf 'tcp_v4_connect+%s/%#x' $offset "$size")" --json 2>said | jq .line)" "$expected"
    same "$(<said)" ""
  done
  has "$(kernel -L tcp_v4_connect+0x57/0x60 2>&1)" "from another build"
  refuses 1 "from another build" -k "$VMLINUX" -D tcp_v4_connect+0/0x60
}

test_matching_lines_without_code_are_counted() {
  matches=$(awk '/^int sk_setsockopt\(/, /^}/' "$SOURCE/net/core/sock.c" | grep -c EINVAL)
  has "$(kernel -D 'sk_setsockopt;*EINVAL*' 2>&1)" " of $matches lines that match"
}

test_a_folded_tail_is_not_a_call() {
  same "$(kernel -m tun -D group_show)" "p:probe/group_show tun:group_show+0"
}

test_functions_are_those_of_the_symbol_table() {
  same "$(kernel -F 'vfs_* & !*.*')" "$(nm "$VMLINUX" | awk '$2 ~ /[tT]/ && $3 ~ /^vfs_[^.]*$/ { print $3 }' | LC_ALL=C sort -u)"
}

test_modules_by_name_and_by_path() {
  module=$(find "$KERNELS/$KERNEL/root/lib/modules" -name 'dm-mod.ko*')
  expected="p:probe/dm_table_get_mode dm_mod:dm_table_get_mode+0 t=%di:x64"
  has "$(kernel -m dm-mod -D 'dm_table_get_mode t')" "$expected"
  has "$(cprobe -m "$module" -D 'dm_table_get_mode t')" "$expected"
  refuses 1 "module nosuch" -k "$VMLINUX" -m nosuch -D f
}

test_a_module_compressed_with_zstd() {
  zstd -q -o tun.ko.zst "$(find "$KERNELS/$KERNEL/root/usr/lib/debug" -name tun.ko)"
  same "$(cprobe -m ./tun.ko.zst -D 'tun_net_open dev')" "p:probe/tun_net_open tun:tun_net_open+0 dev=%di:x64"
}

test_btf_gives_what_dwarf_does() {
  specs=(-D 'tcp_sendmsg size sk->sk_rcvbuf sk->sk_userlocks sk->sk_kern_sock msg->msg_iter.count'
    -D 'vfs_read file->f_path.dentry->d_name.name:string' -D "vfs_write \$params" -D "filp_open%return \$retval->f_flags"
    -D 'sock_release sock->state' -D 'do_mmap pgoff populate')
  from_dwarf=$(kernel --no-inlines "${specs[@]}")
  has "$from_dwarf" "size=%dx:u64"
  same "$(kernel --btf "${specs[@]}")" "$from_dwarf"
  same "$(kernel --btf -V --type 'struct sock' --json | jq -c 'del(.members[].type)')" \
    "$(kernel -V --type 'struct sock' --json | jq -c 'del(.members[].type)')"
  objcopy --dump-section .BTF=raw "$VMLINUX" /dev/null
  same "$(cprobe -k raw "${specs[@]}")" "$from_dwarf"
  refuses 0 "Raw BTF has no symbols" -k raw -D 'vfs_read count'
}

test_btf_does_not_guess() {
  clone=$(nm "$VMLINUX" | awk '$3 ~ /^tcp_.*\.isra\.0$/ { print $3 }' | sed -n 1p)
  refuses 1 "clone" -k "$VMLINUX" --btf -D "$clone sk"
  refuses 1 "share this name" -k "$VMLINUX" --btf -D 'name_show buf'
  refuses 1 "only at a function's entry" -k "$VMLINUX" --btf -D "vfs_read+$(kernel -V vfs_read:8 --json | jq -rs '.[0].site | sub(".*\\+"; "")') count"
}

test_bootconfig() {
  same "$(kernel --bootconfig -D "vfs_read%return \$retval")" \
    "ftrace.event.kprobes.vfs_read__return.probes += 'vfs_read+0%return arg1=\$retval'"
}

test_the_projects_probe_file() {
  cprobe check "$ROOT/fixtures/probes.txt" -k "$VMLINUX" -s "$SOURCE" >results || fail "$(<results)"
  has "$(<results)" ": result->aname = NULL;"
}

run_tests "$@"
