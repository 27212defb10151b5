# What Slurm, Grid Engine and LSF run, and the job of `spinet bench jobs`.

SHARE := $(BUILD)/share/spinet

SCHEDULER_SCRIPTS := $(patsubst tools/schedulers/%,$(SHARE)/%, \
	$(filter-out %.in,$(wildcard tools/schedulers/*)))
SCHEDULER_PARTS   := $(SCHEDULER_SCRIPTS) $(SHARE)/slurm.conf $(SHARE)/keysearch.o \
	$(BUILD)/libexec/spinet/bench-keysearch

$(SCHEDULER_SCRIPTS): $(SHARE)/%: tools/schedulers/%
	$(call step,COPY) install -m 755 $< $@

$(SHARE)/slurm.conf: tools/schedulers/slurm.conf.in
	$(call step,COPY) sed 's|@PREFIX@|$(abspath $(BUILD))|' $< >$@

$(SHARE)/keysearch.o: examples/handlers/keysearch.c handlers/des.h $(BINARY)
	$(call step,BPF) $(BINARY) build $< -o $@

$(BUILD)/libexec/spinet/bench-keysearch: $(BUILD)/examples/keysearch
	$(call step,COPY) install -m 755 $< $@
