# Open MPI's answers on datatypes. Only this program is linked with MPI; tests read its output.

ORACLE_MPICC  ?= mpicc.openmpi
ORACLE_SOURCES := $(wildcard tests/oracle/*.c)
ORACLE        := $(BUILD)/tests/oracle/datatypes

$(ORACLE): $(ORACLE_SOURCES) $(wildcard tests/oracle/*.h)
	$(call step,MPICC) OMPI_CC=$(CLANG) $(ORACLE_MPICC) $(TEST_FLAGS) -O2 -g $(ORACLE_SOURCES) -o $@

$(BUILD)/tests/unit/unpack $(BUILD)/tests/net/datatypes: | $(ORACLE)

# test.mk has made its rules by now, so this only hands the sources to the linter.
TEST_SOURCES += $(ORACLE_SOURCES)
$(ORACLE_SOURCES:%=$(BUILD)/tidy/%.ok): TEST_FLAGS += \
	$(addprefix -isystem,$(shell $(ORACLE_MPICC) --showme:incdirs))
