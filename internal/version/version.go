// Package version says which build of Tailroom this is.
package version

import "runtime/debug"

// stamp is set by the Makefile at link time.
var stamp string

// String returns the stamped version, else the one Go recorded, else "dev".
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
