-- SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
-- A Wireshark dissector for version 1 of spinet's wire format, which docs/wire.md describes.
--
--     tshark -X lua_script:spinet.lua -r capture.pcap -Y 'spinet.status > 0'

local VERSION = 1
local DEFAULT_PORT = 7746

local PREFIX_SIZE = 16 -- what every packet begins with, and all that a reset has
local HEADER_SIZE = 64
local CONTROL_SIZE = 136

local SEGMENT, ABORT, REPORT = 1, 3, 5
local HELLO, RETRY, CLOSE, RESET = 16, 17, 19, 20
local EARLY, RECEIVING, ENDED = 1, 4, 5
local PUT, REPLY = 2, 5 -- these operations and those between them name a region

---@type Names
local KINDS = {
	"segment", "probe", "abort", "forget", "report",
	[16] = "hello", [17] = "retry", [18] = "accept", [19] = "close", [20] = "reset",
	[21] = "ping", [22] = "pong",
}

---@type Names
local OPERATIONS = { [0] = "send", "recycle", "put", "get", "atomic", "reply", "active" }

---@type Names
local STATES = { "early", "busy", "pending", "receiving", "ended", "ready" }

---@type Names
local STATUSES = {
	[0] = "ok", "refused", "too_long", "too_short", "no_receive", "violation", "handler_failed",
	"cancelled", "aborted", "peer_silent", "peer_closed", "no_endpoint", "no_route",
	"no_function", "no_entry", "no_resources", "loop", "missed", "unloaded", "invalid",
	"stalled", "wrong_secret", "no_connections", "other_address", "no_region", "no_right",
	"out_of_bounds", "misaligned", "over_budget", "bad_parameter", "bad_length", "bad_data",
	"not_granted", "no_origin", "disagreed", "repeated", "other_owner",
}

---Some shipped functions, by the hashes of their names.
---@type Names
local FUNCTIONS = {
	[0] = "none",
	[0x735087b2] = "rendezvous",
	[0xe2d789d4] = "broadcast",
	[0x317e3e33] = "unpack",
	[0x63533de0] = "pack",
	[0x585e0593] = "accumulate",
}

local spinet = Proto("spinet", "spinet")

---@type table<string, ProtoField>
local fields = {}

---@param make FieldMaker
---@param name string
---@param label string
---@param display? integer
---@param names? Names
local function declare(make, name, label, display, names)
	fields[name] = make("spinet." .. name, label, display, names)
end

declare(ProtoField.uint8, "version", "Version")
declare(ProtoField.uint8, "kind", "Kind", base.DEC, KINDS)
declare(ProtoField.uint16, "segment_size", "Segment size")
declare(ProtoField.uint32, "connection", "Addressee's connection", base.HEX)
declare(ProtoField.uint64, "key", "Addressee's key", base.HEX)
declare(ProtoField.uint32, "sequence", "Sequence number of the message")
declare(ProtoField.uint16, "send", "Sender's handle")
declare(ProtoField.uint16, "message", "Receiver's handle")
declare(ProtoField.uint32, "serial", "Serial number of the packet")
declare(ProtoField.uint32, "index", "Segment")

declare(ProtoField.uint64, "length", "Length of the message")
declare(ProtoField.uint64, "tag", "Tag, or offset in the region")
declare(ProtoField.uint32, "function", "Function", base.HEX, FUNCTIONS)
declare(ProtoField.uint16, "data_length", "Length of the header data")
declare(ProtoField.uint16, "region", "Region")
declare(ProtoField.uint8, "operation", "Operation", base.DEC, OPERATIONS)
declare(ProtoField.uint8, "hops", "Hops")
declare(ProtoField.uint8, "envelope_flags", "Flags: 1 needs no report, 2 open-ended, 4 sealed", base.HEX)
declare(ProtoField.uint8, "queue", "Queue")
declare(ProtoField.bytes, "data", "Header data")
declare(ProtoField.bytes, "payload", "Payload")
declare(ProtoField.uint64, "offset", "Offset of the payload")
declare(ProtoField.uint32, "payload_length", "Length of the payload")

declare(ProtoField.uint8, "state", "State", base.DEC, STATES)
declare(ProtoField.uint16, "status", "Status", base.DEC, STATUSES)
declare(ProtoField.uint16, "unit", "Unit")
declare(ProtoField.bytes, "done", "Segments that are done")
declare(ProtoField.uint32, "limit", "Limit")
declare(ProtoField.uint8, "skipped", "Words skipped")
declare(ProtoField.uint64, "missed", "Hosts that missed it", base.HEX)
declare(ProtoField.uint64, "answer", "Answer")
declare(ProtoField.uint8, "cause", "First failure further on", base.DEC, STATUSES)
declare(ProtoField.uint32, "turn", "Turn")
declare(ProtoField.uint8, "marks", "ECN marks")
declare(ProtoField.uint8, "grant", "Grant")

declare(ProtoField.uint16, "largest_segment", "Largest segment")
declare(ProtoField.uint32, "own_connection", "Sender's connection", base.HEX)
declare(ProtoField.uint16, "flags", "Flags", base.HEX)
declare(ProtoField.uint64, "own_key", "Sender's key", base.HEX)
declare(ProtoField.uint64, "born", "Born, in nanoseconds since 1970")
declare(ProtoField.uint64, "cookie", "Cookie", base.HEX)
declare(ProtoField.string, "endpoint", "Addressee's endpoint")
declare(ProtoField.string, "own_endpoint", "Sender's endpoint")
declare(ProtoField.uint32, "user", "Sender's user")
declare(ProtoField.uint32, "job", "Sender's job", base.HEX)
declare(ProtoField.bytes, "proof", "Proof of the cluster secret")

local malformed = ProtoExpert.new("spinet.malformed", "Malformed packet", expert.group.MALFORMED,
	expert.severity.ERROR)
local failed = ProtoExpert.new("spinet.failed", "The message has failed",
	expert.group.RESPONSE_CODE, expert.severity.WARN)

spinet.fields = fields
spinet.experts = { malformed, failed }

---@alias Place [string, integer, integer] a field's name, offset and size

---@param item TreeItem
---@param packet Tvb
---@param places Place[]
local function show(item, packet, places)
	for _, place in ipairs(places) do
		item:add_le(fields[place[1]], packet:range(place[2], place[3]))
	end
end

---@param packet Tvb
---@param offset integer
---@param size integer
---@return integer
local function number(packet, offset, size)
	return packet:range(offset, size):le_uint()
end

---@param names Names
---@param value integer
---@return string
local function name_of(names, value)
	return names[value] or tostring(value)
end

---A name comes from the network, so only the characters of a sound one are shown.
---@param packet Tvb
---@param offset integer
---@return string
local function endpoint_at(packet, offset)
	return string.match(packet:range(offset, 32):string(), "^[A-Za-z0-9._~-]+") or "?"
end

---@param item TreeItem
---@param packet Tvb
---@param name string
---@param offset integer
---@param size integer
local function show_captured(item, packet, name, offset, size)
	local captured = math.min(size, packet:len() - offset)

	if captured > 0 then
		item:add(fields[name], packet:range(offset, captured))
	end
end

---Each of the next three gives the rest of the packet's summary.
---@param item TreeItem
---@param packet Tvb
---@param kind integer
---@return string
local function dissect_envelope(item, packet, kind)
	local operation = number(packet, 56, 1)
	local data_length = number(packet, 52, 2)
	local payload_length = packet:reported_len() - HEADER_SIZE - data_length
	local summary = string.format(" %s length=%s %s=%s", name_of(OPERATIONS, operation),
		packet:range(32, 8):le_uint64(), (operation < PUT or operation > REPLY) and "tag" or "at",
		packet:range(40, 8):le_uint64())

	show(item, packet, {
		{ "length", 32, 8 }, { "tag", 40, 8 }, { "function", 48, 4 }, { "data_length", 52, 2 },
		{ "region", 54, 2 }, { "operation", 56, 1 }, { "hops", 57, 1 },
		{ "envelope_flags", 58, 1 }, { "queue", 59, 1 },
	})
	if payload_length < 0 then
		item:add_proto_expert_info(malformed, "The header data is longer than the packet")
		return summary
	end
	show_captured(item, packet, "data", HEADER_SIZE, data_length)
	if kind ~= SEGMENT then
		return summary
	end

	local offset = UInt64.new(number(packet, 28, 4)) * number(packet, 2, 2)

	item:add(fields.offset, offset):set_generated()
	item:add(fields.payload_length, payload_length):set_generated()
	show_captured(item, packet, "payload", HEADER_SIZE + data_length, payload_length)
	return string.format("%s offset=%s bytes=%d", summary, offset, payload_length)
end

---@param item TreeItem
---@param packet Tvb
---@return string
local function dissect_report(item, packet)
	local state = number(packet, 56, 1)
	local status = number(packet, 57, 1)
	local summary = " " .. name_of(STATES, state)

	show(item, packet, { { "state", 56, 1 }, { "status", 57, 1 } })
	if state == EARLY then
		show(item, packet, { { "unit", 32, 2 } })
	elseif state == RECEIVING then
		item:add(fields.done, packet:range(32, 16))
		show(item, packet, { { "skipped", 58, 1 }, { "limit", 48, 4 } })
		summary = string.format("%s done=%d", summary, number(packet, 28, 4))
	elseif state == ENDED then
		show(item, packet, { { "missed", 32, 8 }, { "cause", 58, 1 } })
		if number(packet, 48, 4) ~= 0 then
			show(item, packet, { { "answer", 40, 8 } })
		end
		summary = summary .. " " .. name_of(STATUSES, status)
	end
	show(item, packet, { { "turn", 52, 4 }, { "queue", 59, 1 }, { "marks", 60, 1 }, { "grant", 61, 1 } })
	if status ~= 0 then
		item:add_proto_expert_info(failed, "The message has failed: " .. name_of(STATUSES, status))
	end
	return summary
end

---@param item TreeItem
---@param packet Tvb
---@param kind integer
---@return string
local function dissect_control(item, packet, kind)
	show(item, packet, {
		{ "own_connection", 16, 4 }, { "status", 20, 2 }, { "flags", 22, 2 }, { "own_key", 24, 8 },
		{ "born", 32, 8 }, { "cookie", 40, 8 }, { "user", 112, 4 }, { "job", 116, 4 },
	})
	item:add(fields.endpoint, packet:range(48, 32))
	item:add(fields.own_endpoint, packet:range(80, 32))
	item:add(fields.proof, packet:range(120, 16))
	if kind == CLOSE then
		return " " .. name_of(STATUSES, number(packet, 20, 2))
	end
	if kind == RETRY or kind > CLOSE then
		return ""
	end
	return string.format(" %s to %s", endpoint_at(packet, 80), endpoint_at(packet, 48))
end

---@param kind integer
---@return integer
local function size_of(kind)
	if kind == RESET then
		return PREFIX_SIZE
	end
	return kind >= HELLO and CONTROL_SIZE or HEADER_SIZE
end

---@param item TreeItem
---@param packet Tvb
---@return string summary
local function dissect(item, packet)
	if packet:len() < 2 or number(packet, 0, 1) ~= VERSION or not KINDS[number(packet, 1, 1)] then
		item:add_proto_expert_info(malformed, "Not a packet of version 1")
		return "unknown"
	end

	local kind = number(packet, 1, 1)
	local summary = KINDS[kind]

	show(item, packet, { { "version", 0, 1 }, { "kind", 1, 1 } })
	if packet:reported_len() < size_of(kind) then
		item:add_proto_expert_info(malformed, "Shorter than its header")
	end
	if packet:len() < size_of(kind) then
		return summary .. " (cut short)"
	end
	show(item, packet, {
		{ kind >= HELLO and kind ~= RESET and "largest_segment" or "segment_size", 2, 2 },
		{ "connection", 4, 4 }, { "key", 8, 8 },
	})
	if kind >= HELLO then
		return kind == RESET and summary or summary .. dissect_control(item, packet, kind)
	end
	show(item, packet, {
		{ "sequence", 16, 4 }, { "send", 20, 2 }, { "message", 22, 2 }, { "serial", 24, 4 },
		{ "index", 28, 4 },
	})
	summary = string.format("%s #%d", summary, number(packet, 16, 4))
	if kind == REPORT then
		return summary .. dissect_report(item, packet)
	end
	return kind <= ABORT and summary .. dissect_envelope(item, packet, kind) or summary
end

---@param packet Tvb
---@param info Pinfo
---@param tree TreeItem
function spinet.dissector(packet, info, tree)
	info.cols.protocol:set("spinet")
	info.cols.info:set(dissect(tree:add(spinet, packet:range()), packet))
end

DissectorTable.get("udp.port"):add(DEFAULT_PORT, spinet)
