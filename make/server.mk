# A real llama-server for the tests of server replays and launch commands.
# They find it here, and skip where it is missing.

LLAMA_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tailroom/llama.cpp
LLAMA_SERVER := $(LLAMA_PREFIX)/bin/llama-server

.PHONY: llama-server test-server bench-server
llama-server: ## install llama-server from conda-forge into the user's cache (needs micromamba)
	@test -x '$(LLAMA_SERVER)' || micromamba create -q -y -p '$(LLAMA_PREFIX)' -c conda-forge 'llama.cpp=9222=cpu*'

test-server: llama-server ## run the tests that need llama-server; they fail without it
	TAILROOM_LLAMA_SERVER='$(LLAMA_SERVER)' $(GO) test -run LlamaServer ./replay ./planner/launch

bench-server: ## measure the send lag with 1,000 open streams
	$(GO) test -run '^$$' -bench ThousandStreams -benchtime 1x ./replay
