// Package layout holds only tests: that the module's imports point one way, and that the manual's links lead somewhere.
package layout
