# Installing from a checkout, and archives for machines without Go.

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

.PHONY: install uninstall package package-windows

install: build ## install the programs, icon, menu entry and completions under PREFIX
	fyne-cross/stage.sh bin build/stage
	build/stage/install.sh '$(PREFIX)' '$(DESTDIR)'

uninstall: ## remove what install put under PREFIX; stored runs are kept
	fyne-cross/install.sh --remove '$(PREFIX)' '$(DESTDIR)'

package: setup ## make fyne-cross/dist/tailroom-VERSION-linux-ARCH.tar.gz
	GO='$(GO)' LDFLAGS='$(LDFLAGS)' fyne-cross/linux.sh '$(VERSION)'

package-windows: ## cross-build a Windows zip, without the GPU engine
	GO='$(GO)' LDFLAGS='$(LDFLAGS)' fyne-cross/windows.sh '$(VERSION)'
