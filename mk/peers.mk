# Other libraries' side of `spinet bench pipeline`: a program for each whose headers are installed.
# Nothing else that is installed needs one. The tests link all three, as oracles.

PEER_HEADER_openssl  := openssl/evp.h
PEER_HEADER_tomcrypt := tomcrypt.h
PEER_HEADER_isal     := isa-l/crc.h
PEER_LINK_openssl    := -lcrypto
PEER_LINK_tomcrypt   := -ltomcrypt
PEER_LINK_isal       := -lisal

PEERS       := openssl tomcrypt isal
BENCH_PEERS ?= $(foreach peer,$(PEERS),$(if $(wildcard /usr/include/$(PEER_HEADER_$(peer))),$(peer)))

PEER_PROGRAMS := $(BENCH_PEERS:%=$(BUILD)/libexec/spinet/bench-%)
PEER_OBJECTS  := $(PEERS:%=$(BUILD)/tools/bench/peer/%.o)

$(PEER_OBJECTS): $(BUILD)/%.o: %.c tools/bench/peer/peer.h $(COMPILERS)
	$(call step,CC) $(CC) $(TOOL_FLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(PEER_PROGRAMS): $(BUILD)/libexec/spinet/bench-%: tools/bench/peer/main.c \
		$(BUILD)/tools/bench/peer/%.o
	$(call step,LINK) $(CC) $(TOOL_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -DCOMPUTE=$*_compute \
		$^ $(PEER_LINK_$*) -o $@

ORACLE_TESTS := $(addprefix $(BUILD)/tests/net/,algorithms algorithms_long call)
$(ORACLE_TESTS): $(PEER_OBJECTS)
$(ORACLE_TESTS): private LIBRARIES += $(foreach peer,$(PEERS),$(PEER_LINK_$(peer)))

PEER_FLAGS := $(TOOL_FLAGS) -DCOMPUTE=openssl_compute
