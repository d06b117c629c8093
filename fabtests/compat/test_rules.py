# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Every spelling of release 1's rule language is still accepted, and still means the same."""

# Terms, by how many they match of ten fi_tsend calls: 64 bytes to peer 1 over shm, tags 0 to 9.
TERMS = {
    10: """len=64 | length==64b | size=64byte | LEN = 64 Bytes | len=0x40 | len=6_4 | len=0.0625k
        len=0.0625kb | len=0.0625ki | len=0.0625KiB | len<1m | len<1mb | len<1mi | len<1mib | len<1g
        len<1gb | len<1gi | len<1gib | len<1t | len<1tb | len<1ti | len<1tib | peer=1 | peer.addr=1
        rank=2 | ep=0 | endpoint=0 | provider=shm | prov=s?m | provider="shm" | provider=“shm”
        domain=sh* | time<1h | time<1hour | time<2hours | time<60min | time<60mins | time<60minute
        time<60minutes | time<999s | time<999sec | time<999secs | time<999second | time<999seconds
        time<999999ms | time<999999msec | time<999999999us | time<999999999usec | time<999999999µs
        time<999999999μsec | time<999999999999ns | time<999999999999nsec | time=0s..1h | time=0s-1h
        chance=1/1 | chance=1.0 | chance=100% | seed=42""",
    5: "tag<5 | tag<=4 | tag≤4 | tag>4 | tag>=5 | tag≥5 | tag=0..4 | tag=0-4 | tag=0x1/0x1 | nth=1,3,5..7",
    9: "tag!=3 | tag≠3 | tag != 3 and len=64 | tag!=3 && len=64 | tag!=3, len=64",
    0: "data=0 | data!=0 | peer.rank=77 | peer_rank=77 | colour=red | color=yellow | len=1k | time>1h",
}
OPERATIONS = {
    20: "any | tx,rx | tsend,trecv",
    10: "tsend | fi_tsend | FI_TSEND | trecv | tx | rx",
    0: """send | recv | read | write | atomic | rma | collective | tinject | tsenddata | fi_sendmsg
        inject_write | fetch_atomic | barrier""",
}
ERRORS = """EPERM ENOENT EINTR EIO E2BIG EBADF EAGAIN ENOMEM EACCES EFAULT EBUSY ENODEV EINVAL EMFILE ENOSPC
    ENOSYS ENOMSG ENODATA EOVERFLOW EMSGSIZE ENOPROTOOPT EOPNOTSUPP EADDRINUSE EADDRNOTAVAIL ENETDOWN
    ENETUNREACH ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETIMEDOUT ECONNREFUSED EHOSTDOWN
    EHOSTUNREACH EALREADY EINPROGRESS EREMOTEIO ECANCELED EKEYREJECTED EOTHER ETOOSMALL EOPBADSTATE
    EBADFLAGS ENOEQ EDOMAIN ENOCQ ECRC ETRUNC ENOKEY ENOAV EOVERRUN ENORX EPIPE EPROTO
    eio FI_EIO -FI_EIO 5""".split()
RATES = """ops op pps packets pkts kops kpps mops mpps B byte bytes KB ki kib MB mi mib GB gi gib
    kbit kbps mbit mbps gbit gbps MiB/s ops/sec""".split()
VXLAN = "vxlan id=7 src=10.0.0.1 dst=10.0.0.2"
HEADER = "020000000001020000000002" + "0800"
PLACE = "on mlx5_0 ingress via mlx5"
RULES = [
    *(f"match op=tsend then fail {error}" for error in ERRORS),
    *(f"then meter cir=1000{unit}" for unit in RATES),
    *(f"match op=tsend then {actions}" for actions in """count | tag 7 | drop | miss | goto next
        goto table=next | set tag=0x100/0xf00, set data=1, to 2 | to peer=2 | mirror 2 3 | mirror 1, 2, count
        delay 1.5ms, fail EIO | sample 1/100 drop, tag 7 | sample 10% count | sample 0.1 delay 1s
        meter cir=1gbit cbs=64k pir=2gbit pbs=128k red=pass | meter cir=1000 cbs=10k ebs=20k off
        meter cir=1MiB cbs=64k eir=1MiB ebs=64k""".replace("\n", "|").split("|")),
    "table next then count", "table=next prio 1 match all then count", "priority=3 match any then count",
    "MATCH * THEN Count # a comment", "match op=tsend \\\n then count", "match colour=green then count",
    *(f"on eth0 {place} match roce then count" for place in (
        "ingress", "egress", "ingress via tc offload force", "ingress via verbs port=1", "ingress own-qps",
        "fdb via mlx5")),
    *(f"{PLACE} match {term} then count" for term in """eth.src=02:00:00:00:00:01 eth.dst=02:00:00:00:00:02
        eth.type=ipv4 eth.type=arp eth.type=ipv6 eth.type=0x8915 vlan.id=1 vlan=1 vlan.prio=3 vlan.pcp=3
        ipv4.src=10.0.0.0/8 ip.src=10.0.0.1 ipv4.dst=10.0.0.2 ip.dst=10.0.0.2 ipv6.src=fe80::/64 ip6.src=::1
        ipv6.dst=::1 ip6.dst=::1 ip.dscp=26 dscp=26 ip.ecn=3 ecn=3 ip.ttl=1 ttl=1 udp.sport=1 udp.dport=4791
        bth.opcode=4 bth.qp=0x11 bth.dqp=17 bth.destqp=17""".split()),
    *(f"{PLACE} then {actions}" for actions in (
        "set ip.dscp=26", "set eth.dst=02:00:00:00:00:02", "set ipv4.dst=10.0.0.3", "push_vlan 100",
        "push_vlan 100 prio=3 type=0x88a8", "push_vlan 1 pcp=3", "pop_vlan", "decap", f"decap {HEADER}",
        f"encap {VXLAN} port=4789 ttl=9 eth.src=02:00:00:00:00:01 eth.dst=02:00:00:00:00:02",
        "encap vxlan vni=7 src=::1 dst=::2", f"encap l2 {HEADER}", f"encap l3 {HEADER}", "to eth1", "to @queue",
        "to vport=1", "to ibport=1", f"mirror vport=1 encap {VXLAN}", "mirror table=next")),
    f"table next {PLACE} then count",
]


def spread(table):
    return [(item.strip(), hits) for hits, items in table.items() for item in items.replace("\n", "|").split("|")]


def write(job, rules):
    (job.cwd / "rules").write_text("".join(f"rule r{number} {rule}\n" for number, rule in enumerate(rules)))


def test_terms_match_what_they_did(job):
    expected = dict([*((f"op=tsend {term}", hits) for term, hits in spread(TERMS)), ("operation=tsend", 10),
                     *((f"op={name}", hits) for name, hits in spread(OPERATIONS))])
    write(job, [f"match {terms} then count" for terms in expected])
    job.fiscope("rules", "check", "rules")
    job.traffic(hook="perf;steer", FI_STEER_RULES="rules", SLURM_PROCID=2)
    hits = {rule["name"]: rule["hits"] for rule in job.report()["rules"]}
    assert {terms: hits[f"r{number}"] for number, terms in enumerate(expected)} == expected


def test_actions_places_and_fields_of_packets_are_accepted(job):
    write(job, RULES)
    job.fiscope("rules", "check", "rules")
