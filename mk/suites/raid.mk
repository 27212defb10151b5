# ISA-L is the oracle for parity. Only these programs are linked with it.

$(addprefix $(BUILD)/tests/,unit/raid_code net/raid net/raid_long): LIBRARIES += -lisal
