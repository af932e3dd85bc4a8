package main

import (
	"strings"
	"testing"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/topologytest"
)

func TestAdd(t *testing.T) {
	run := topologytest.Start(t, adder())
	for terms, want := range map[string]string{"1+-1": "0", "1+1+5+10": "17", "3 + 4": "7", "9223372036854775807+1": "9223372036854775808"} {
		if got := topologytest.Call[string](run, "add", terms); got != want {
			t.Errorf("%s is %s, want %s", terms, got, want)
		}
	}
	for _, terms := range []string{"1+x", "", "1++2", "1.5"} {
		if got, err := topologytest.TryCall[string](run, "add", terms); err == nil {
			t.Errorf("%q is %s, want an error", terms, got)
		}
	}
}

func TestTheCallCommand(t *testing.T) {
	for _, c := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"add 1+1+5+10", 0, "17\n", ""},
		{"add -- -1+3", 0, "2\n", ""},
		{"add --stdin", 0, "42\n", ""},
		{"add 1+x", 1, "", `"x" is not a whole number`},
		{"subtract 1", 2, "", "this topology has: add"},
		{"add 1 --stdin", 2, "", "not both"},
	} {
		var stdout, stderr strings.Builder
		status := cli.Run(t.Context(), adder(), strings.Fields("call "+c.args), strings.NewReader("40+2\n"), &stdout, &stderr)
		if status != c.status || stdout.String() != c.stdout || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("call %s exits %d with %q and %q", c.args, status, &stdout, &stderr)
		}
	}
}
