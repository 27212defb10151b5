# MPI's side of `spinet bench`, built for each MPI that is installed. Nothing else needs one.

BENCH_MPIS ?= $(foreach mpi,openmpi mpich,$(if $(shell command -v mpicc.$(mpi)),$(mpi)))

RANK_PROGRAMS := $(BENCH_MPIS:%=$(BUILD)/libexec/spinet/bench-%)
RANK_SHARED   := $(addprefix tools/bench/,content.c drill.c machine.c operands.c shapes.c)

$(RANK_PROGRAMS): $(BUILD)/libexec/spinet/bench-%: $(RANK_SOURCES) $(RANK_SHARED) \
		$(wildcard tools/bench/*.h tools/bench/rank/*.h)
	$(call step,MPICC) OMPI_CC=$(CLANG) MPICH_CC=$(CLANG) mpicc.$* $(TOOL_FLAGS) -O2 \
		$(filter %.c,$^) -o $@

# For the linter, which should not judge MPI's own header.
RANK_FLAGS = $(TOOL_FLAGS) \
	$(patsubst -I%,-isystem%,$(filter -I%,$(shell mpicc.$(firstword $(BENCH_MPIS)) -show)))
