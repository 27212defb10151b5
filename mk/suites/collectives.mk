# Open MPI's answers on collectives, which the tests of groups read.

COLLECTIVES_SOURCE := tests/oracle/collectives/main.c
COLLECTIVES_ORACLE := $(BUILD)/tests/oracle/collectives

$(COLLECTIVES_ORACLE): $(COLLECTIVES_SOURCE) tests/oracle/collectives/cases.h loader/group/call.h
	$(call step,MPICC) OMPI_CC=$(CLANG) $(ORACLE_MPICC) $(TEST_FLAGS) -O2 -g $< -o $@

$(BUILD)/tests/net/collectives $(BUILD)/tests/net/collectives_long: | $(COLLECTIVES_ORACLE)

# For the linter.
TEST_SOURCES += $(COLLECTIVES_SOURCE)
$(BUILD)/tidy/$(COLLECTIVES_SOURCE).ok: TEST_FLAGS += \
	$(addprefix -isystem,$(shell $(ORACLE_MPICC) --showme:incdirs))
