# Each tests/model/NAME.pml is one model for spin; `make test-model-NAME` checks it alone.

MODELS := $(filter-out common,$(basename $(notdir $(wildcard tests/model/*.pml))))

SUITES += test-model

.PHONY: test-model $(MODELS:%=test-model-%)

test-model: $(MODELS:%=test-model-%)

$(MODELS:%=test-model-%): test-model-%:
	@CC='$(CC)' tests/model/check tests/model/$*.pml $(BUILD)/tests/model/$*
