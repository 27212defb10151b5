# The oracle of the DFT example.
$(BUILD)/tests/net/channels: private TOOL_LIBRARIES += -lfftw3
