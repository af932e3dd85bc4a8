//go:build !linux

package stacktest

import "syscall"

// diesWithParent lets the package compile where its tests are skipped.
func diesWithParent() *syscall.SysProcAttr { return nil }
