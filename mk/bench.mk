# The programs that `spinet bench` starts.

# MPI's side, built for each MPI that is installed.
RANK_PROGRAMS := $(MPIS:%=$(BUILD)/libexec/spinet/bench-%)
RANK_SHARED   := $(addprefix tools/bench/,content.c machine.c workloads/drill.c \
	workloads/operands.c workloads/shapes.c)

$(RANK_PROGRAMS): $(BUILD)/libexec/spinet/bench-%: $(RANK_SOURCES) $(RANK_SHARED) \
		$(call find,tools/bench examples/mpi,%.h)
	$(call mpi_program,$*,$(TOOL_FLAGS) -O2)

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

PEER_FLAGS := $(TOOL_FLAGS) -DCOMPUTE=openssl_compute
