# Building, running and testing. Each target first installs the system packages it lacks.

.PHONY: setup setup-test build run test test-seeds screenshots bench-window

# go-nvml prints hundreds of deprecation warnings when it is first compiled. A real error shows again in the build itself.
QUIET_NVML = @$(GO) build github.com/NVIDIA/go-nvml/pkg/nvml >/dev/null 2>&1 || true

# Property tests draw the same cases every time; RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

setup:
	@scripts/setup.sh build
	$(QUIET_NVML)

setup-test:
	@scripts/setup.sh test
	$(QUIET_NVML)

build: setup worker-if-driver ## build the programs into bin/
	@test -e bin/tailroom-desktop || echo "The first build compiles OpenGL bindings and SQLite, which takes a few minutes."
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ ./app/cmd/tailroom ./app/cmd/tailroom-desktop

run: build ## open the window; ARGS="TRACE --flags" are passed on
	bin/tailroom-desktop $(ARGS)

test: setup-test ## run the tests, with the real window on a virtual display
	TAILROOM_NEED_XVFB=1 $(GO) test ./...

SEEDS ?= $(shell od -An -N12 -tu4 /dev/urandom)

test-seeds: ## run the engine's property tests on three fresh seeds; SEEDS=N repeats one
	@for seed in $(SEEDS); do \
		echo "Seed $$seed. To repeat it: make test-seeds SEEDS=$$seed"; \
		RAPID_SEED=$$seed $(GO) test -count=1 ./engine ./engine/steptime || exit; \
	done

screenshots: setup-test ## take docs/images/*.png again from the real window
	TAILROOM_NEED_XVFB=1 TAILROOM_SCREENSHOTS='$(CURDIR)/docs/images' $(GO) test -count=1 -run Screenshots ./app/cmd/tailroom-desktop

bench-window: setup ## time slider changes, zooming and reopening, and watch the memory
	$(GO) test -run '^$$' -bench . -benchtime 1x -timeout 30m ./app/internal/ui
