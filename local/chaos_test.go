//go:build linux || darwin

package local_test

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/topology"
)

func TestChaosDoesNotChangeTheResult(t *testing.T) {
	text := prose(20_000)
	j := newJob(t, text)
	for _, flags := range [][]string{{"--chaos", "0"}, {"--chaos", "1"}, {"--chaos", "2", "--data", j.data}} {
		var stdout bytes.Buffer
		var stderr lockedBuffer
		status := cli.Run(t.Context(), wordcount(func(*topology.Keyed[string]) {}), append([]string{"run", j.file}, flags...), strings.NewReader(""), &stdout, &stderr)
		if status != 0 || stdout.String() != counted(text) {
			t.Errorf("%v: status %d, and other counts\n%s", flags, status, &stderr)
		}
		if !regexp.MustCompile(`crashes=[1-9]`).MatchString(stderr.String()) {
			t.Errorf("%v: nothing crashed: %s", flags, &stderr)
		}
	}
}

// lockedBuffer takes the logs of many goroutines.
type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
