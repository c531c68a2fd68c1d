// Package layout holds only the test that the module's imports point one way.
package layout
