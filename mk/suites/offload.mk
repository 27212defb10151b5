# What tests/guest/offload.c needs in a guest: simulated NICs, and code that the host has compiled.

NIC_CODE := $(BUILD)/nic-code

$(NIC_CODE)/done: $(BUILD)/tests/guest/offload $(wildcard tests/net/handlers/nic_*.c)
	$(call step,NIC) $(RUN_ENVIRONMENT) SPINET_NIC_CODE=$(abspath $(@D)) $< --compile
	@touch $@

define offload_guest
$(BUILD)/nics-$1: FORCE
	@mkdir -p $(BUILD) && folder=$$$$(tests/guest/nics $1) && ln -sfn "$$$$folder" $$@
run-guest/offload@$1: $(NIC_CODE)/done $(BUILD)/nics-$1
run-guest/offload@$1: export SPINET_NICS := $(abspath $(BUILD)/nics-$1)
run-guest/offload@$1: export SPINET_NIC_CODE := $(abspath $(NIC_CODE))
endef
$(foreach kernel,$(GUEST_KERNELS),$(eval $(call offload_guest,$(kernel))))

# A function's runtime for a NIC is embedded as source, so only the linter compiles it here.
NIC_HEADERS := $(wildcard bpf/offload/*.h)
$(BLOBS_OBJECT): $(NIC_HEADERS)

lint-tidy: $(BUILD)/tidy/bpf/offload.ok
$(BUILD)/tidy/bpf/offload.ok: $(NIC_HEADERS) $(HANDLER_HEADERS) .clang-tidy
	$(call step,TIDY) $(CLANG_TIDY) --quiet handlers/count.c -- $(BPF_FLAGS) \
		--include=bpf/offload/function.h -DSPIN_NIC_HANDLERS=6 -DSPIN_NIC_SENDERS=0 \
		-DSPIN_NIC_MESSAGE_STATE=0 -DSPIN_NIC_ATTACHMENT_STATE=16 -fno-caret-diagnostics
	@touch $@
