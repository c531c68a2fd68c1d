# Static checks, the race detector and benchmarks.

LINT_VERSION := 2.12.2
LINT_PREFIX  := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tailroom/golangci-lint-$(LINT_VERSION)

# The latest release, whose exported Go names must keep working.
RELEASED := db0b861aff473f43bb4a200434081a44dd53fc90

.PHONY: linter lint check-api race bench bench-all

linter:
	@golangci-lint version 2>/dev/null | grep -qF ' $(LINT_VERSION) ' || test -x '$(LINT_PREFIX)/bin/golangci-lint' || \
		micromamba create -q -y -p '$(LINT_PREFIX)' -c conda-forge golangci-lint=$(LINT_VERSION)

lint: export PATH := $(LINT_PREFIX)/bin:$(PATH)
lint: setup linter ## go vet and golangci-lint on all code; installs the linter with micromamba
	$(GO) vet ./...
	env golangci-lint run --allow-serial-runners ./...
	$(MAKE) --no-print-directory lint-cuda

check-api: setup ## fail if an exported Go name of the latest release has changed; installs apidiff
	GO='$(GO)' scripts/check-api.sh $(RELEASED)

race: setup-test ## run the tests under the race detector
	$(GO) test -race -timeout 60m ./...

bench: setup ## time the Azure hour as a whole process; BLIS=path/to/blis times that beside it
	TAILROOM_BLIS='$(abspath $(BLIS))' $(GO) test -run '^$$' -bench AzureHourProcess -benchtime 5x ./app/cmd/tailroom

bench-all: setup ## run every benchmark once; this takes several minutes and 4 GiB
	TAILROOM_BLIS='$(abspath $(BLIS))' $(GO) test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 60m ./...
