#!/usr/bin/env bash
# cprobe watch and follow on the kernel's objects.
# shellcheck disable=SC2016 # the dollar signs are cprobe's and jq's
# shellcheck source=tests/live.sh
. "$(dirname "$0")/../live.sh"
DATAGRAMS=$CASES/objects/datagrams
if [[ $HOSTTYPE == aarch64 ]]; then DATAGRAMS+=-arm64; fi
# Without multi-kprobe links, each function takes a kprobe, and thousands are slow to place in a guest.
NARROWING=()
[[ $KERNEL != 6.1* || $KERNEL == 6.1[0-9]* ]] || NARROWING=(--in 'ip_*' --in 'nf_hook_slow' --in 'udp_rcv' --in 'veth_xmit')

needs_objects() {
  [[ ${ENGINE:-} != tracefs ]] || skip "watch and follow need BPF"
  [[ $KERNEL != 5.10 ]] || skip "they need Linux 6.0"
}

# known BEFORE AFTER: "BEFORE AFTER", or with an unknown new value where the CPU traps before a write.
known() { if [[ $HOSTTYPE == aarch64 ]]; then echo "$1 null"; else echo "$1 $2"; fi; }

test_a_kernel_global_is_watched_in_any_task() {
  needs_objects
  [[ $KERNEL != 6.1-arm64 ]] || { refuses 1 "needs Linux 6.6" watch panic_timeout -- true && return; }
  needs_debug_package
  before=$(</proc/sys/kernel/panic)
  mkfifo go gone
  { read -r _ <go && echo 7 >/proc/sys/kernel/panic && echo >gone; } &
  shown=$(json '"\(.old) \(.new)"' watch panic_timeout -- sh -c "echo >go; read _ <gone; echo $before >/proc/sys/kernel/panic")
  same "$shown" "$(known "$before" 7) $(known 7 "$before")"
  jq -se --argjson writer $! '.[0].pid == $writer and all(.stack | map(.function) | index("proc_sys_call_handler"))' events.json
}

test_a_modules_global_and_an_object_behind_it() {
  needs_objects
  [[ $KERNEL == 6.12 ]] || skip "it does not depend on the kernel"
  modprobe loop
  setting=/sys/module/printk/parameters/time
  same "$(json '[.old, .new]' watch --btf '*(char *)&vmlinux::printk_time' --where '$new == 0' -- sh -c "echo N >$setting; echo Y >$setting")" "[1,0]"
  json . watch -m loop 'loop_ctl_mutex.owner.counter' --where '$new == 0' -- losetup -f >/dev/null
  rmmod loop
  jq -se 'length > 0 and all(.old != 0 and .comm == "losetup" and .stack[0].function != null)' events.json
  has "$(jq -r '.stack[].function' events.json)" loop_control_ioctl
}

# The next module takes the place of the one that was unloaded.
test_a_modules_global_is_watched_until_its_unloading() {
  needs_objects
  [[ $KERNEL == 6.12 ]] || skip "it does not depend on the kernel"
  for scope in '-m loop' ''; do
    modprobe loop max_part=3
    # shellcheck disable=SC2086 # the scope is two words or none
    same "$(json .new watch $scope '*(int *)&loop::max_part' -- sh -c 'rmmod loop; sleep 1; modprobe loop max_part=7; rmmod loop')" ''
    has "$(<messages)" "ended early"
  done
}

# A resize frees the table.
test_an_object_behind_a_global_is_watched_until_it_is_freed() {
  needs_objects
  [[ $KERNEL == 6.12 ]] || skip "it does not depend on the kernel"
  modprobe nf_conntrack
  size=/sys/module/nf_conntrack/parameters/hashsize
  echo 512 >$size
  json . watch -m nf_conntrack 'nf_conntrack_hash->first' -- sh -c "echo 1024 >$size" >/dev/null
  has "$(<messages)" "ended early"
}

# A kprobe cannot wait for the watchpoint, and the file outlives that moment by far.
test_a_kernel_object_is_watched_until_it_is_freed() {
  needs_objects
  [[ $KERNEL == 6.12 ]] || skip "it does not depend on the kernel"
  echo 0123456789 >digits
  shown=$(json '.new' watch --btf 'file->f_pos' --at shmem_file_llseek --if 'offset == 1' --where '$new != $old' -- perl -e '
    open(F, "digits"); sysseek(F, 1, 0); sleep 2; sysread(F, $_, 3); sysread(F, $_, 2); close(F); sleep 1;
    for (1 .. 20) { open(F, "digits"); sysread(F, $_, 9); close(F) }')
  [[ $shown == ?(1 )"4 6" ]] || fail "$shown"
  has "$(<messages)" "1 object was unwatched for up to"
}

two_namespaces() {
  modprobe -a veth nf_tables
  ip netns add far
  ip link add near type veth peer name far netns far
  ip address add 10.9.0.1/24 dev near
  ip link set near up
  ip -n far address add 10.9.0.2/24 dev far
  ip -n far link set far up
  ip neighbour add 10.9.0.2 dev near lladdr "$(ip netns exec far cat /sys/class/net/far/address)"
  ip netns exec far nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; }; add rule ip wall in udp dport 9 drop'
}

test_a_packet_is_followed_to_the_rule_that_drops_it() {
  needs_objects
  [[ $HOSTTYPE != aarch64 ]] || skip "the arm64 guest has no nft"
  two_namespaces
  # A packet socket gets a clone of each packet. The unmarked packets reuse the addresses of the others.
  json . follow --btf 'ip_send_skb skb' --where 'skb->mark == 1' --show 'skb->len' "${NARROWING[@]}" -- perl -e '
    socket(S, 17, 3, 0x300) or die; exit system(@ARGV) >> 8' "$DATAGRAMS" 10.9.0.2 9 1 100 9 0 200 9 0 200 10 1 300 10 0 200 >/dev/null
  ip netns delete far
  firsts=$(jq -r 'select(.function == "ip_send_skb") | "\(.object) \(.fields.len)"' events.json | xargs)
  [[ $firsts =~ ^1\ 128\ ([0-9]+)\ 328$ ]] || fail "$firsts"
  path() { jq -r --argjson n "$1" 'select(.object == $n) | .function' events.json | matching -xE 'ip_output|veth_xmit|ip_rcv|ip_local_deliver|udp_rcv' | xargs; }
  reason() { jq -r --argjson n "$1" 'select(.object == $n and .ended) | .labels.reason' events.json; }
  second=${BASH_REMATCH[1]}
  same "$(path 1)" "ip_output veth_xmit ip_rcv ip_local_deliver"
  has "$(reason 1)" NETFILTER_DROP
  same "$(path "$second")" "ip_output veth_xmit ip_rcv ip_local_deliver udp_rcv"
  has "$(reason "$second")" NO_SOCKET
  jq -se 'any(.copy_of == 1) and all(.fields.len | . == null or . < 200 or . > 260) and
    (group_by(.object) | all(.[:-1] | all(.ended | not)))' events.json
}

test_a_bio_is_followed_into_its_interrupt() {
  needs_objects
  json . follow --btf 'submit_bio bio' --where 'bio->bi_iter.bi_sector == 16' --show 'bio->bi_iter.bi_size' -- \
    dd if=/dev/vda of=/dev/null bs=4096 count=6 iflag=direct status=none >/dev/null
  same "$(jq -r .function events.json | grep -xE 'submit_bio|blk_mq_submit_bio|bio_endio' | xargs)" "submit_bio blk_mq_submit_bio bio_endio"
  # An interrupt that comes during a probe may have a hit missed, which is an event of its own.
  jq -se 'map(select(.event != "lost")) | all(.object == 1) and .[0].fields.bi_size == 4096 and .[-1].ended' events.json
}

run_tests "$@"
