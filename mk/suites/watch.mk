# The dissector's types, and the programs that tools/bootstrap unpacks for it and for the tests.

TOOL_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/spinet/tools
export PATH := $(PATH):$(TOOL_CACHE)/bin
export SPINET_SCHEDULERS := $(TOOL_CACHE)/schedulers

.PHONY: lint-lua
lint: lint-lua

# Debian 12 has no checker of Lua's annotations, so only CI insists on one.
lint-lua:
	@if command -v lua-language-server >/dev/null || [ -n "$$CI" ]; then \
		lua-language-server --check tools/wireshark --checklevel=Hint \
			--logpath=$(BUILD)/lua/log --metapath=$(BUILD)/lua/meta; \
	else \
		echo 'lint-lua: skipped: no lua-language-server, and no micromamba for tools/bootstrap to get it with'; \
	fi
