#!/usr/bin/env bash
# Shows from where a container finds an amplifier's stream. The machines are network namespaces that it makes
# inside one of its own, so no packet leaves. Run it as root, with nervelane, iproute2 and nftables on the PATH.
set -euo pipefail
[ "${1:-}" = inside ] || exec unshare --net --mount "$0" inside
unset LSLAPICFG
export NERVELANE_LSL_SCOPE=lan
mkdir -p /run/netns && mount -t tmpfs none /run/netns
ip link set lo up
echo 1 >/proc/sys/net/ipv4/ip_forward

machine() {
    ip netns add "$1"
    ip link add "to-$1" type veth peer name eth0 netns "$1"
    ip address add "$2.1/24" dev "to-$1" && ip link set "to-$1" up
    ip -n "$1" address add "$2.2/24" dev eth0 && ip -n "$1" link set eth0 up && ip -n "$1" link set lo up
    ip -n "$1" route add "$3" via "$2.1"
}

look() {
    local what=$1 && shift
    if "$@" nervelane streams 2>/dev/null | grep -q simulated; then echo "$what: found"; else echo "$what: not found"; fi
}

machine amplifier 10.9.0 224.0.0.0/4
ip route add default dev to-amplifier
ip netns exec amplifier nervelane simulate 2>/run/netns/log &
trap 'kill $!' EXIT
until grep -q Stream /run/netns/log; do sleep 0.2; done
printf '[lab]\nKnownPeers = {10.9.0.2}\n' >/run/netns/peers.cfg
peers=(env LSLAPICFG=/run/netns/peers.cfg)

nft 'add table n; add chain n out { type nat hook postrouting priority 100; }'
nft 'add chain n in { type nat hook prerouting priority -100; }'
machine keeps 172.30.1 default && nft 'add rule n out iifname to-keeps masquerade'
machine changes 172.30.2 default && nft 'add rule n out iifname to-changes masquerade random'
machine open 172.30.3 default && nft 'add rule n out iifname to-open masquerade random'

look "Host networking"
look "A NAT that keeps ports" ip netns exec keeps
look "A NAT that keeps ports, with KnownPeers" ip netns exec keeps "${peers[@]}"
sleep 31  # The kernel remembers those replies' way for 30 s.
look "A NAT that changes ports, with KnownPeers" ip netns exec changes "${peers[@]}"
sleep 31
nft 'add rule n in iifname to-amplifier udp dport 16572-16604 dnat to 172.30.3.2'
look "The same, with UDP ports 16572-16604 published" ip netns exec open "${peers[@]}"
