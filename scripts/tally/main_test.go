package main

import (
	"strings"
	"testing"
)

func TestOnlyARunWithoutFailuresOrSkipsPasses(t *testing.T) {
	const pass = `{"Action":"pass","Package":"p","Test":"TestA"}`
	for name, c := range map[string]struct {
		events, ending string
		ok             bool
	}{
		"clean":    {pass + `{"Action":"skip","Package":"untested"}`, "1 passed, 0 failed, 0 skipped\n", true},
		"empty":    {"", "0 passed, 0 failed, 0 skipped\n", false},
		"skip":     {pass + `{"Action":"skip","Package":"p","Test":"TestB"}`, "1 passed, 0 failed, 1 skipped\n", false},
		"excused":  {pass + `{"Action":"skip","Package":"p","Test":"TestOnLocalStack"}`, "1 passed, 0 failed, 1 skipped\n", true},
		"failure":  {pass + `{"Action":"fail","Package":"p","Test":"TestB"}{"Action":"fail","Package":"p"}`, "1 passed, 1 failed, 0 skipped\n", false},
		"time out": {pass + `{"Action":"output","Package":"p","Test":"TestB","Output":"panic\n"}{"Action":"fail","Package":"p"}`, "panic\n1 passed, 1 failed, 0 skipped\n", false},
	} {
		var out strings.Builder
		if ok := tally(strings.NewReader(c.events), &out); ok != c.ok || !strings.HasSuffix(out.String(), c.ending) {
			t.Errorf("%s: got %v and %q, want %v and %q", name, ok, out.String(), c.ok, c.ending)
		}
	}
}
