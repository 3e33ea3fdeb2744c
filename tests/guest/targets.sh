#!/usr/bin/env bash
# Finding what was meant: in loaded modules, in the program that is watched, and in containers.
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
TICKER=$PROGRAMS/ticker

test_loaded_modules_take_part() {
  modprobe xfs
  definitions=$(cprobe -D '*_fill_super')
  has "$definitions" " xfs:xfs_fs_fill_super+0"
  has "$definitions" "probe/shmem_fill_super "
  has "$(cprobe -F 'xfs_read*')" xfs_readsb
  has "$(cprobe -s "$SOURCE" -L xfs_readsb:0+1)" "xfs_readsb("
  line=$(grep -n -m 1 'sector_size = xfs_getsize_buftarg\|sector_size = mp->m_ddev' "$SOURCE/fs/xfs/xfs_mount.c" | cut -d: -f1)
  has "$(cprobe -D "fs/xfs/xfs_mount.c:$line")" " xfs:xfs_readsb+"
  rmmod xfs
}

# The module is unloaded between the two reads. Each CPU's this_cpu_off holds its entry of __per_cpu_offset.
test_a_modules_global_in_a_kernel_probe() {
  local read='dd if=/dev/zero of=/dev/null bs=77 count=1 status=none'
  modprobe loop max_part=7 max_loop=1
  parts=$(</sys/module/loop/parameters/max_part)
  refuses 1 "loop has no global max_prat. Did you mean max_part" trace --btf 'vfs_read loop::max_prat' -- true
  refuses 1 "lop is not loaded. Did you mean loop" trace --btf vfs_read --where 'lop::max_part == 7' -- true
  if [[ -e /usr/lib/debug/lib/modules/$(uname -r) ]]; then
    same "$(json .fields.max_part trace --engine bpf 'syscall:read max_part' --where 'count == 77 && loop::max_loop == 1' -- sh -c "$read")" "$parts"
    has "$(<messages)" "'max_part' is taken from the module loop"
  fi
  # shellcheck disable=SC2016 # the dollar sign is cprobe's
  same "$(json 'select(.fields) | .fields.parts' trace --engine bpf --btf 'vfs_read parts=*(int*)&max_part' \
    --where 'count == 77 && *(long *)&this_cpu_off == ((long *)&__per_cpu_offset)[$cpu]' -- sh -c "$read; rmmod loop; $read")" "$parts null"
}

# with_no_debug_package COMMAND...: runs it where no debug file of the kernel or its modules is to be seen.
with_no_debug_package() { unshare -m sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' - "$@"; }

test_a_module_with_a_debug_file_of_its_own() {
  file=usr/lib/debug/lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko
  line=$(grep -n -m 1 'ether_setup(dev)' "$SOURCE/drivers/net/dummy.c" | cut -d: -f1)
  install -D "/$file" "symbols/$file"
  modprobe dummy numdummies=0
  definition=$(with_no_debug_package "$CPROBE" --symfs symbols -D "dummy.c:$line") || true
  cp "/$file" dummy.ko
  with_no_debug_package "$CPROBE" trace --json -o events.json -g -m ./dummy.ko "dummy.c:$line" -- ip link add d0 type dummy || true
  rmmod dummy
  has "$definition" " dummy:dummy_setup+"
  same "$(jq -r '.stack[0] | "\(.file):\(.line)"' events.json)" "drivers/net/dummy.c:$line"
}

test_a_name_that_the_kernel_lacks_is_the_commands() {
  same "$(json .fields.argc trace 'main argc' -- "$TICKER" 1)" 2
  has "$(<messages)" "taken from $TICKER"
  same "$(json .fields.id trace 'handle_request id' -- "$TICKER" 2)" "7 7"
  has "$(<messages)" "taken from $PROGRAMS/libticker.so"
  refuses 1 "Did you mean serve" trace srve -- "$TICKER" 1
}

test_a_name_that_the_kernel_lacks_is_the_processs() {
  "$TICKER" &
  eventually grep -q libticker /proc/$!/maps
  same "$(json .fields.id trace -p $! 'handle_request id' --count 1)" 7
  same "$(json .fields.id trace -p $! -x libticker 'handle_request id' --count 1)" 7
}

test_a_name_that_the_kernel_has_stays_the_kernels() {
  cp "$PROGRAMS/libticker.so" .
  objcopy --redefine-sym serve=vfs_read "$TICKER" ticker
  same "$(json .event trace vfs_read --count 1 -- ./ticker 1)" probe:vfs_read
  objcopy --redefine-sym serve=devtmpfsd "$TICKER" ticker
  json . trace devtmpfsd -- ./ticker 1
  has "$(<messages)" "-x $PWD/ticker"
}

# Starts the ticker as /srv/ticker, in an overlay with a libc of its own.
start_container() {
  modprobe overlay
  mkdir -p lower/{srv,lib64,old} upper work root
  cp "$TICKER" "$PROGRAMS/libticker.so" lower/srv
  cp -L /lib64/ld-linux-x86-64.so.2 lower/lib64
  install -D "$LIBC" "lower$LIBC"
  unshare -m sh -c "mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work root && cd root &&
    pivot_root . old && LD_LIBRARY_PATH=/srv exec /srv/ticker" &
  container=$!
  eventually grep -q libticker /proc/$container/maps
}

test_a_process_in_a_container() {
  start_container
  stack='[.stack[:3][].function] | join(",")'
  same "$(json "$stack" trace -g -p "$container" --target-ns "$container" -x /srv/libticker.so handle_request --count 1)" handle_request,serve,main
  same "$(json "$stack" trace -g -p "$container" -x /srv/libticker.so handle_request --count 1)" handle_request,serve,main
  same "$(json "$stack" trace -g -p "$container" handle_request --count 1)" handle_request,serve,main
  same "$(json .fields.arg1 trace -p "$container" -x "$LIBC" 'usleep %di:u32' --count 1 --duration 20)" 20000
}

run_tests "$@"
