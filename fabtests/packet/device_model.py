# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Reads the stand-in's log, and says what a device so programmed would do with a frame."""

import json

# The parts of a match as the device specification lists them: each field and its width in bits.
OUTER = """smac 48 ethertype 16 dmac 48 prio 3 cfi 1 vid 12 ip_protocol 8 dscp 6 ecn 2 cvlan 1
    svlan 1 frag 1 ip_version 4 tcp_flags 9 tcp_ports 32 reserved 16 ihl 4 checks 4 ttl 8
    udp_sport 16 udp_dport 16 src_ip 128 dst_ip 128"""
MISC = """gre 4 vhca_port 4 sqn 24 vhca_id 16 source_port 16 second_vlans 32 tags 16 gre_protocol 16
    gre_key 32 vni 24 bth_opcode 8 geneve 32 flow_labels 64 geneve_options 32 unused 8 bth_qp 24
    rest 160"""
MISC2 = "mpls 128 " + " ".join(f"reg_c_{n} 32" for n in range(7, -1, -1)) + " tail 128"
MATCH = f"{OUTER} {MISC} inner 512 {MISC2}"
REWRITE = "type 4 field 12 a 3 offset 5 b 3 length 5 data 32"
METER = """valid 1 overflow 1 start_colour 2 both 1 a 1 mode 2 b 56 cbs_exponent 8 cbs_mantissa 8 c 3
    cir_exponent 5 cir_mantissa 8 d 32 ebs_exponent 8 ebs_mantissa 8 e 3 eir_exponent 5
    eir_mantissa 8 f 96"""
RED, GREEN = 0, 2
# A frame that comes out of the last root priority goes on to the kernel's own tables.
PASSED = "kernel"
# What a default miss does in the NIC RX, NIC TX and FDB domains.
DEFAULT_MISS = ["drop", "to the wire, past IPsec", "to the switch's manager"]
NIC_RX, NIC_TX, FDB, RDMA_RX, RDMA_TX = range(5)


def unpack(layout, text):
    """The fields that are not zero."""
    words = layout.split()
    number, left, fields = int(text, 16), len(text) * 4, {}
    for name, width in zip(words[::2], map(int, words[1::2])):
        left -= width
        fields[name] = number >> left & (1 << width) - 1
    assert left == 0
    return {name: value for name, value in fields.items() if value}


def rewrites(text):
    """Each as (field, offset, length, data)."""
    found = [unpack(REWRITE, text[i:i + 16]) for i in range(0, len(text), 16)]
    assert all(one.keys() <= {"type", "field", "offset", "length", "data"} and one["type"] == 1
               for one in found)
    return [tuple(one.get(key, 0) for key in ("field", "offset", "length", "data")) for one in found]


def buckets(text):
    """cir, cbs, eir and ebs."""
    meter = unpack(METER, text)
    assert (meter["valid"], meter["start_colour"]) == (1, GREEN) and not meter.keys() & set("abcdef")

    def parts(name):
        return meter.get(f"{name}_mantissa", 0), 2 ** meter.get(f"{name}_exponent", 0)

    return [m * 10**9 / e if name.endswith("ir") else m * e
            for name in ("cir", "cbs", "eir", "ebs") for m, e in [parts(name)]]


class Device:
    """The first set of objects that one process made."""

    def __init__(self, path):
        self.calls = [json.loads(line) for line in path.read_text().splitlines()]
        self.made = {call["id"]: call for call in self.calls
                     if call["call"] not in ("destroy", "sync", "modify_meter", "failure")}

    def all(self, name):
        return [call for call in self.calls if call["call"] == name]

    def children(self, parent, name):
        return [call for call in self.all(name) if call["uses"][0] == parent["id"]]

    def uses(self, call, first=0):
        return [self.made[number] for number in call["uses"][first:]]

    def send(self, colour=GREEN, egress=False, own_roce=True, **frame):
        """What is done to the frame, in order. The Nth counter that was made is "count N".

        A frame with a source_port is in the switch. Any other passes the RDMA tables if it is
        RoCE for the NIC itself, and the NIC tables if not.
        """
        is_roce = own_roce and (frame.get("udp_dport") == 4791 or frame.get("ethertype") == 0x8915)
        kind = FDB if "source_port" in frame else (RDMA_RX if is_roce else NIC_RX) + egress
        return self.from_root(0, frame | {"colour": colour, "kind": kind})

    def from_root(self, priority, frame):
        roots = [table for domain in self.all("domain") if domain["type"] == frame["kind"]
                 for table in self.children(domain, "table") if not table["level"]]
        matchers = [matcher for root in roots for matcher in self.children(root, "matcher")]
        matchers += [one for one in self.all("flow_matcher") if one["type"] == frame["kind"]]
        return self.look_up([one for one in matchers if one["priority"] >= priority], frame) or [PASSED]

    def enter(self, table, frame):
        return self.look_up(self.children(table, "matcher"), frame) or [DEFAULT_MISS[frame["kind"]]]

    def matches(self, matcher, rule, frame):
        mask = unpack(MATCH, matcher["mask"])
        seen = {name: frame.get(name, 0) & bits for name, bits in mask.items()}
        if mask.get("ip_version"):
            seen["ip_version"] = frame.get("ip_version", 0)
        return unpack(MATCH, rule["value"]) == {k: v for k, v in seen.items() if v}

    def look_up(self, matchers, frame):
        hits = sorted(((matcher["priority"], rule["id"]) for matcher in matchers
                       for rule in self.children(matcher, "rule") + self.children(matcher, "roce_flow")
                       if self.matches(matcher, rule, frame)))
        assert len(hits) < 2 or hits[0][0] != hits[1][0], "the device could take either"
        return [step for _, rule in hits[:1] for action in self.uses(self.made[rule], 1)
                for step in self.act(action, frame)]

    def act(self, action, frame):
        name, used = action["call"], self.uses(action)
        if name == "to_table":
            return self.enter(used[0], frame)
        if name == "to_root":
            return self.from_root(action["number"], frame)
        if name == "default_miss":
            return [DEFAULT_MISS[frame["kind"]]]
        if name == "devx_table":
            (group,) = self.children(action, "devx_group")
            (entry,) = self.children(group, "devx_entry")
            anchors = self.uses(entry, 1)
            return self.from_root(anchors[0]["priority"], frame) if anchors else ["drop"]
        if name == "count":
            return self.act(used[0], frame)
        if name == "devx_counter":
            return [f"count {self.all(name).index(action)}"]
        if name == "meter":
            coloured = frame | {f"reg_c_{action['register']}": frame["colour"]}
            return ["meter", *self.enter(used[0], coloured)]
        if name == "sampler":
            return [(f"1/{action['number']}", *self.act(used[1], frame)), *self.enter(used[0], frame)]
        if name == "array":
            return [tuple(step for one in used[1:-1] for step in self.act(one, frame)),
                    *self.act(used[-1], frame)]
        if name == "modify":
            frame.update({"dscp": data for field, _, _, data in rewrites(action["data"]) if field == 6})
        return [f"{name} {action['number']:#x}" if "number" in action else name]
