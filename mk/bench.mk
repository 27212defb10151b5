# MPI's side of `spinet bench`, built for each MPI that is installed. Nothing else needs one.

RANK_PROGRAMS := $(MPIS:%=$(BUILD)/libexec/spinet/bench-%)
RANK_SHARED   := $(addprefix tools/bench/,content.c machine.c workloads/drill.c \
	workloads/operands.c workloads/shapes.c)

$(RANK_PROGRAMS): $(BUILD)/libexec/spinet/bench-%: $(RANK_SOURCES) $(RANK_SHARED) \
		$(call find,tools/bench examples/mpi,%.h)
	$(call mpi_program,$*,$(TOOL_FLAGS) -O2)
