package source_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

// sumCommand runs a command of a topology that adds up numbers, and keeps its data.
func sumCommand(t *testing.T, parse func(string) (int, error), wantStatus int, want string, args ...string) {
	t.Helper()
	top := topology.New("sum")
	add := top.Bolt("add")
	total := topology.TaskValue[int](add, "total", topology.Result())
	source.Parse(top, "in", parse).Global().To(add, func(c *topology.Context, n int) error { total.Set(c, total.Get(c)+n); return nil })
	var out strings.Builder
	if status := cli.Run(t.Context(), top, append(args, "--data", "data"), nil, &out, &out); status != wantStatus || !strings.Contains(out.String(), want) {
		t.Fatalf("%s exited with %d, and printed:\n%s", args, status, &out)
	}
}

func TestAParkedLineIsRedrivenAfterAFix(t *testing.T) {
	t.Chdir(t.TempDir())
	fixed := func(line string) (int, error) { return strconv.Atoi(strings.ReplaceAll(line, ",", "")) }
	sumCommand(t, strconv.Atoi, 1, "total\t3\n", "run", write(t, "numbers", "1\n1,000\n2\n"))
	sumCommand(t, strconv.Atoi, 1, "", "dead-letters", "redrive")
	sumCommand(t, strconv.Atoi, 1, "numbers, line 2: strconv.Atoi", "run")
	sumCommand(t, fixed, 0, "", "dead-letters", "redrive")
	sumCommand(t, fixed, 0, "total\t1003\n", "run", "numbers")
}
