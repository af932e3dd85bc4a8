package infra

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/stormless/stormless/internal/manifest"
)

// build leaves the package's Lambda bootstrap at dir/asset/bootstrap, and
// returns its description of itself.
func build(pkg, architecture, dir string) (manifest.Manifest, error) {
	if pkg == "" {
		return manifest.Manifest{}, errors.New("name the topology's main package in Package")
	}
	binary := filepath.Join(dir, "asset", "bootstrap")
	if err := compile(pkg, "linux", architecture, binary); err != nil {
		return manifest.Manifest{}, err
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != architecture {
		binary = filepath.Join(dir, "native.exe") // Windows needs the suffix, and no other system minds it.
		if err := compile(pkg, runtime.GOOS, runtime.GOARCH, binary); err != nil {
			return manifest.Manifest{}, err
		}
	}
	return describe(binary)
}

// compile is reproducible, so that unchanged code is not deployed again.
func compile(pkg, system, architecture, binary string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-tags=lambda.norpc", "-o", binary, "--", pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, bytes.TrimSpace(out))
	}
	return nil
}

func describe(binary string) (manifest.Manifest, error) {
	var m manifest.Manifest
	var stderr bytes.Buffer
	cmd := exec.Command(binary, "describe")
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, manifest.EnvFunction+"=") })
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return m, fmt.Errorf("the package did not describe itself: %w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	if err := json.Unmarshal(out, &m); err != nil {
		return m, fmt.Errorf("the package did not describe itself; its main must call cli.Main and print nothing else: %w", err)
	}
	if m.Format != manifest.Format {
		return m, fmt.Errorf("the package describes itself in format %d, but this construct reads format %d: use one version of Stormless for both", m.Format, manifest.Format)
	}
	return m, nil
}
