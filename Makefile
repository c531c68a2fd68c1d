# Each file in make/ holds the targets of one concern. `make help` lists them.

GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X tailroom/internal/version.stamp=$(VERSION)

.DEFAULT_GOAL := help
.PHONY: help
help:
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

include $(sort $(wildcard make/*.mk))
