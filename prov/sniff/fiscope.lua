-- SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
-- Wireshark dissector for the frames of FI_HOOK=sniff; see fiscope-sniff(7).

-- By version. The second is that of fiscope merge, which adds ranks and MPI's tags.
local HEADER_SIZES = { 48, 96 }
local HAS_MPI_TAG, HAS_COMMUNICATOR, INTERNAL = 1, 2, 4
local RX, TX = 1, 2
local HAS_PEER, HAS_TAG, HAS_LEN, HAS_DATA, HAS_OFFSET, REMOTE, WITHHELD = 1, 2, 4, 8, 16, 32, 64

-- In the order of FISCOPE_TRANSFERS in fiscope/ops.h.
---@type string[]
local operations = {
	"fi_recv", "fi_recvv", "fi_recvmsg", "fi_send", "fi_sendv", "fi_sendmsg", "fi_inject",
	"fi_senddata", "fi_injectdata", "fi_trecv", "fi_trecvv", "fi_trecvmsg", "fi_tsend",
	"fi_tsendv", "fi_tsendmsg", "fi_tinject", "fi_tsenddata", "fi_tinjectdata", "fi_read",
	"fi_readv", "fi_readmsg", "fi_write", "fi_writev", "fi_writemsg", "fi_inject_write",
	"fi_writedata", "fi_inject_writedata", "fi_atomic", "fi_atomicv", "fi_atomicmsg",
	"fi_inject_atomic", "fi_fetch_atomic", "fi_fetch_atomicv", "fi_fetch_atomicmsg",
	"fi_compare_atomic", "fi_compare_atomicv", "fi_compare_atomicmsg", "fi_barrier",
	"fi_barrier2", "fi_broadcast", "fi_alltoall", "fi_allreduce", "fi_allgather",
	"fi_reduce_scatter", "fi_reduce", "fi_scatter", "fi_gather", "fi_collective_msg",
}

local fiscope = Proto("fiscope", "libfabric operation")
local fields = {
	version = ProtoField.uint8("fiscope.version", "Version"),
	direction = ProtoField.string("fiscope.direction", "Direction"),
	op = ProtoField.string("fiscope.op", "Operation"),
	remote = ProtoField.bool("fiscope.remote", "Done by the peer", 8, nil, REMOTE),
	withheld = ProtoField.bool("fiscope.withheld", "Payload withheld", 8, nil, WITHHELD),
	label = ProtoField.uint32("fiscope.label", "Rule label"),
	endpoint = ProtoField.uint32("fiscope.endpoint", "Endpoint"),
	error = ProtoField.uint32("fiscope.error", "Error"),
	peer = ProtoField.uint64("fiscope.peer", "Peer (fi_addr_t)"),
	tag = ProtoField.uint64("fiscope.tag", "Tag", base.HEX),
	offset = ProtoField.uint64("fiscope.offset", "Remote address", base.HEX),
	len = ProtoField.uint64("fiscope.len", "Length"),
	data = ProtoField.uint64("fiscope.data", "Remote CQ data", base.HEX),
	rank = ProtoField.int32("fiscope.rank", "Rank"),
	peer_rank = ProtoField.int32("fiscope.peer_rank", "Peer's rank"),
	mpi_tag = ProtoField.int32("fiscope.mpi.tag", "MPI tag"),
	communicator = ProtoField.uint32("fiscope.mpi.communicator", "MPI communicator"),
	internal = ProtoField.string("fiscope.mpi.internal", "Internal to"),
	payload = ProtoField.bytes("fiscope.payload", "Payload"),
}
local failed = ProtoExpert.new("fiscope.failed", "The receive completed with an error",
	expert.group.RESPONSE_CODE, expert.severity.WARN)
local unreadable = ProtoExpert.new("fiscope.unreadable", "Not a frame that this dissector knows",
	expert.group.UNDECODED, expert.severity.WARN)
local interface_name = Field.new("frame.interface_name")
fiscope.fields = fields
fiscope.experts = { failed, unreadable }

-- Fields that a flag says are there: flag, name, offset.
local optional = {
	{ HAS_PEER, "peer", 16 },
	{ HAS_TAG, "tag", 24 },
	{ HAS_OFFSET, "offset", 24 },
	{ HAS_LEN, "len", 32 },
	{ HAS_DATA, "data", 40 },
}

-- By arithmetic, since Wireshark's versions of Lua differ in their bit operations.
---@param flags integer
---@param flag integer
---@return boolean
local function has(flags, flag)
	return flags % (2 * flag) >= flag
end

---@param name string
---@param value UInt64
---@return string
local function shown(name, value)
	if name == "peer" or name == "len" then
		return tostring(value)
	end
	return "0x" .. value:tohex():gsub("^0+(.)", "%1")
end

---@param bytes Tvb
---@param tree TreeItem
---@return string? # what stands for the tag in the summary
local function add_envelope(bytes, tree)
	local flags = bytes(64, 1):uint()
	local summary

	if has(flags, HAS_MPI_TAG) then
		tree:add_le(fields.mpi_tag, bytes(56, 4))
		summary = "MPI tag=" .. bytes(56, 4):le_int()
	elseif has(flags, INTERNAL) then
		local name = bytes(68, 1):uint() ~= 0 and bytes(68, 28):stringz() or "MPI"
		tree:add(fields.internal, bytes(68, 28), name)
		summary = "for " .. name
	end
	if summary and has(flags, HAS_COMMUNICATOR) then
		tree:add_le(fields.communicator, bytes(60, 4))
		summary = summary .. " comm=" .. bytes(60, 4):le_uint()
	end
	return summary
end

-- A file as the hook wrote it knows only its own rank, from the name of its interface.
---@param bytes Tvb
---@param tree TreeItem
---@param merged boolean
---@return integer? rank
---@return integer? peer_rank
local function add_ranks(bytes, tree, merged)
	local rank, peer_rank

	if merged then
		rank, peer_rank = bytes(48, 4):le_int(), bytes(52, 4):le_int()
	elseif interface_name() then
		rank = tonumber(tostring(interface_name()):match("^rank(%d+)%-") or -1)
	end
	rank = rank and rank >= 0 and rank or nil
	peer_rank = peer_rank and peer_rank >= 0 and peer_rank or nil
	if rank then
		tree:add(fields.rank, rank)
	end
	if peer_rank then
		tree:add(fields.peer_rank, peer_rank)
	end
	return rank, peer_rank
end

---@param bytes Tvb
---@param tree TreeItem
---@param instead table<string, string> what the summary says in the place of a field
---@return string summary
local function add_header(bytes, tree, instead)
	local flags = bytes(3, 1):uint()
	local op = operations[bytes(2, 1):uint()] or "unknown"
	local summary = has(flags, REMOTE) and "remote " .. op or op

	tree:add(fields.version, bytes(0, 1))
	tree:add(fields.direction, bytes(1, 1), bytes(1, 1):uint() == TX and "tx" or "rx")
	tree:add(fields.op, bytes(2, 1), op)
	tree:add(fields.remote, bytes(3, 1))
	tree:add(fields.withheld, bytes(3, 1))
	tree:add_le(fields.endpoint, bytes(8, 4))
	for _, field in ipairs(optional) do
		local flag, name, range = field[1], field[2], bytes(field[3], 8)
		if has(flags, flag) then
			tree:add_le(fields[name], range)
			summary = summary .. (instead[name] or " " .. name .. "=" .. shown(name, range:le_uint64()))
		end
	end
	if bytes(4, 4):le_uint() ~= 0 then
		tree:add_le(fields.label, bytes(4, 4))
		summary = summary .. " label=" .. bytes(4, 4):le_uint()
	end
	if bytes(12, 4):le_uint() ~= 0 then
		tree:add_le(fields.error, bytes(12, 4)):add_proto_expert_info(failed)
		summary = summary .. " error=" .. bytes(12, 4):le_uint()
	end
	return summary
end

---@param bytes Tvb
---@param packet Pinfo
---@param root TreeItem
---@return integer
function fiscope.dissector(bytes, packet, root)
	local tree = root:add(fiscope, bytes(0, bytes:len()))
	local header_size = bytes:len() > 0 and HEADER_SIZES[bytes(0, 1):uint()]

	packet.cols.protocol = "libfabric"
	if not header_size or bytes:len() < header_size then
		tree:add_proto_expert_info(unreadable)
		return bytes:len()
	end
	local merged = header_size > HEADER_SIZES[1]
	local rank, peer_rank = add_ranks(bytes, tree, merged)
	local envelope = merged and add_envelope(bytes, tree)
	local summary = add_header(bytes, tree, {
		peer = peer_rank and "",
		tag = envelope and " " .. envelope,
		data = envelope and "",
	})
	local here = rank and "rank " .. rank or "endpoint " .. bytes(8, 4):le_uint()
	local there = peer_rank and "rank " .. peer_rank
		or has(bytes(3, 1):uint(), HAS_PEER) and "peer " .. bytes(16, 8):le_uint64() or "peer"
	local received = bytes(1, 1):uint() == RX

	packet.cols.src = received and there or here
	packet.cols.dst = received and here or there
	packet.cols.info = summary
	tree:append_text(", " .. summary)
	if bytes:len() > header_size then
		tree:add(fields.payload, bytes(header_size, bytes:len() - header_size))
	end
	return bytes:len()
end
