package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/topologytest"
)

const request = `203.0.113.7 - - [01/Jan/2027:00:00:00 +0000] "GET / HTTP/1.1" 200 512`

func TestBlankLinesAreNoViews(t *testing.T) {
	run := topologytest.Start(t, pageviews(), topologytest.Chaos(1))
	run.Send("logs", request, "", " \t", request)
	run.Send("logs", request)
	run.Drain()
	if got := topologytest.State[string, int64](run, "pv")["pv"]; got != 3 {
		t.Errorf("%d views, want 3", got)
	}
}

func TestAFolderOfPlainAndGzippedLogs(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte(strings.Repeat(request+"\n", 7000))); errors.Join(err, w.Close()) != nil {
		t.Fatal("gzip failed")
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"web 1/access.log":      strings.Repeat(request+"\n", 300),
		"web 2/access.log":      strings.Repeat(request+"\n", 300),
		"web 2/access.log.2.gz": zipped.String(),
		"windows.log":           "\ufeff" + strings.Repeat(request+"\r\n\r\n", 20) + request,
		"empty.log":             "",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if status := cli.Run(t.Context(), pageviews(), []string{"run", dir}, nil, &out, t.Output()); status != 0 || out.String() != "pv\t7621\n" {
		t.Errorf("it printed %q and exited with %d", out.String(), status)
	}
}
