# What `spinet mpi` preloads, built for each MPI that is installed. Nothing else needs one.

MPIS ?= $(foreach mpi,openmpi mpich,$(if $(shell command -v mpicc.$(mpi)),$(mpi)))

PRELOADS := $(MPIS:%=$(BUILD)/libexec/spinet/preload-%)

# Only the library's half is compiled for each MPI.
MPI_CALL_SOURCES  := $(filter tools/mpi/library/%,$(PRELOAD_SOURCES))
TRANSPORT_OBJECTS := $(call objects,$(filter tools/mpi/transport/%,$(PRELOAD_SOURCES)))

# $(call mpi_words,MPI,PATTERNS): those words of what its compiler would run.
# Open MPI warns of a host with no network.
mpi_words = $(filter $2,$(shell mpicc.$1 -show 2>/dev/null))

# Neither the compiler nor the linter should judge MPI's own header.
mpi_includes = $(patsubst -I%,-isystem%,$(call mpi_words,$1,-I%))

compile_preload = $(call step,CC) $(CC) $(TOOL_FLAGS) -fPIC $1 $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(TRANSPORT_OBJECTS): $(BUILD)/%.o: %.c $(COMPILERS) mk/sources.mk
	$(call compile_preload)

# It has its own hidden copy of libspinet, so a program may be linked with another release.
define preload
MPI_FLAGS_$1 := $(call mpi_includes,$1)
MPI_OBJECTS_$1 := $(MPI_CALL_SOURCES:%.c=$(BUILD)/$1/%.o)

$$(MPI_OBJECTS_$1): $(BUILD)/$1/%.o: %.c $(COMPILERS) mk/sources.mk
	$$(call compile_preload,$$(MPI_FLAGS_$1))

$(BUILD)/libexec/spinet/preload-$1: $$(MPI_OBJECTS_$1) $(TRANSPORT_OBJECTS) \
		$(BUILD)/loader/base/json.o $(STATIC_LIBRARY) tools/mpi/library/exports.map
	$$(call step,LINK) $(CC) $$(CFLAGS) $$(LDFLAGS) -shared $$(filter %.o %.a,$$^) \
		-Wl,--version-script,tools/mpi/library/exports.map \
		$$(if $$(findstring -fsanitize,$$(CFLAGS)),,-Wl$$(comma)--no-undefined) \
		$$(call mpi_words,$1,-L% -l%) -Wl,--as-needed $(LIBRARIES) -o $$@

-include $$(MPI_OBJECTS_$1:.o=.d)
endef
$(foreach mpi,$(MPIS),$(eval $(call preload,$(mpi))))

# $(call mpi_program,MPI,FLAGS) is the recipe of a program from its C sources.
mpi_program = $(call step,MPICC) OMPI_CC=$(CLANG) MPICH_CC=$(CLANG) mpicc.$1 $2 $(filter %.c,$^) -o $@

MPI_EXAMPLE_SOURCES := examples/mpi/halo.c
MPI_EXAMPLES        := $(MPIS:%=$(BUILD)/examples/mpi/halo-%)

$(MPI_EXAMPLES): $(BUILD)/examples/mpi/halo-%: $(MPI_EXAMPLE_SOURCES) examples/mpi/halo.h
	$(call mpi_program,$*,$(EXAMPLE_FLAGS) -O2)

# For the linter. The last has MPI 4's calls too.
MPI_LINT_FLAGS = $(TOOL_FLAGS) $(MPI_FLAGS_$(lastword $(MPIS)))

-include $(TRANSPORT_OBJECTS:.o=.d)
