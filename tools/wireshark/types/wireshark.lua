---@meta
-- The types of as much of Wireshark's API as the dissector uses, for lua-language-server.

---@alias Names table<integer, string>

---@class UInt64
---@operator mul(integer): UInt64
---@field new fun(value: integer): UInt64
UInt64 = {}

---@class TvbRange
---@field le_uint fun(self: TvbRange): integer
---@field le_uint64 fun(self: TvbRange): UInt64
---@field string fun(self: TvbRange): string

---@class Tvb
---@field len fun(self: Tvb): integer
---@field reported_len fun(self: Tvb): integer
---@field range fun(self: Tvb, offset?: integer, size?: integer): TvbRange

---@class TreeItem
---@field add fun(self: TreeItem, field: ProtoField|Proto, value: TvbRange|UInt64|integer): TreeItem
---@field add_le fun(self: TreeItem, field: ProtoField, value: TvbRange): TreeItem
---@field add_proto_expert_info fun(self: TreeItem, info: ProtoExpert, text: string): TreeItem
---@field set_generated fun(self: TreeItem): TreeItem

---@class Column
---@field set fun(self: Column, text: string)

---@class Pinfo
---@field cols { protocol: Column, info: Column }

---@alias FieldMaker fun(filter: string, label: string, base?: integer, names?: Names): ProtoField

---@class ProtoField
---@field uint8 FieldMaker
---@field uint16 FieldMaker
---@field uint32 FieldMaker
---@field uint64 FieldMaker
---@field bytes FieldMaker
---@field string FieldMaker
ProtoField = {}

---@class ProtoExpert
---@field new fun(filter: string, text: string, group: integer, severity: integer): ProtoExpert
ProtoExpert = {}

---@class Proto
---@field fields table<string, ProtoField>
---@field experts ProtoExpert[]
---@field dissector fun(packet: Tvb, info: Pinfo, tree: TreeItem)

---@param name string
---@param description string
---@return Proto
function Proto(name, description) end

---@class DissectorTable
---@field get fun(name: string): DissectorTable
---@field add fun(self: DissectorTable, value: integer, protocol: Proto)
DissectorTable = {}

---@class Bases
---@field DEC integer
---@field HEX integer
base = {}

---@class Experts
---@field group { MALFORMED: integer, RESPONSE_CODE: integer }
---@field severity { WARN: integer, ERROR: integer }
expert = {}
