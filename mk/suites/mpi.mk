# The MPI programs of tests/net/mpi*.c, each built as a user would, for each MPI.

MPI_TEST_SOURCES := $(call find,tests/mpi,%.c)
FORTRAN_BINDINGS := HEADER MODULE F08

MPI_TEST_PROGRAMS := $(foreach mpi,$(MPIS),$(addprefix $(BUILD)/tests/mpi/$(mpi)/, \
	cases random $(FORTRAN_BINDINGS)))

mpi_test_program = $(call mpi_program,$*,$(TEST_FLAGS) -O1 -g -pthread)

$(BUILD)/tests/mpi/%/cases: tests/mpi/cases.c tests/mpi/common.h
	$(mpi_test_program)

$(BUILD)/tests/mpi/%/random: $(wildcard tests/mpi/random/*) tests/mpi/common.h
	$(mpi_test_program)

define fortran_binding
$(BUILD)/tests/mpi/%/$1: tests/mpi/bindings.F90
	$$(call step,MPIFC) mpif90.$$* -D$1 -std=gnu -fimplicit-none -Wall -Wno-unused-parameter $$< -o $$@
endef
$(foreach binding,$(FORTRAN_BINDINGS),$(eval $(call fortran_binding,$(binding))))

$(BUILD)/tests/net/mpi $(BUILD)/tests/net/mpi_long: | $(MPI_TEST_PROGRAMS) $(MPI_EXAMPLES)

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(MPI_TEST_SOURCES)
$(MPI_TEST_SOURCES:%=$(BUILD)/tidy/%.ok): TEST_FLAGS += $(MPI_FLAGS_$(lastword $(MPIS)))
