// Command tally condenses the output of "go test -json" to a line for each
// package, the output of what failed or was skipped, and the totals.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	if !tally(os.Stdin, os.Stdout) {
		os.Exit(1)
	}
}

type test struct{ Package, Test string }

// tally reports whether some test passed and none failed or was skipped. A
// test of LocalStack may skip, since it needs Docker.
func tally(in io.Reader, out io.Writer) bool {
	var passed, failed, skipped, excused int
	held := map[test]string{}
	failures := map[string]int{}
	for decoder := json.NewDecoder(in); ; {
		var event struct {
			test
			Action, Output string
			Elapsed        float64
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			fmt.Fprintln(out, "the output of go test is not JSON:", err)
			return false
		}
		whole := event.Test == ""
		switch action := event.Action; {
		case action == "build-output", action == "output" && strings.Contains(event.Output, " ns/op"):
			fmt.Fprint(out, event.Output)
		case action == "output":
			held[event.test] += event.Output
		case action == "pass" && whole:
			fmt.Fprintf(out, "ok   %s %.1fs\n", event.Package, event.Elapsed)
		case action == "pass":
			passed++
			delete(held, event.test)
		case action == "fail" && whole:
			// A crash or a timeout leaves its output with tests that never ended.
			for t, text := range held {
				if t.Package == event.Package && t.Test != "" {
					fmt.Fprint(out, text)
				}
			}
			fmt.Fprint(out, held[event.test])
			failed += max(failures[event.Package], 1)
		case action == "fail":
			failures[event.Package]++
		case action == "skip" && !whole:
			skipped++
			if strings.Contains(event.Test, "LocalStack") {
				excused++
			}
			fmt.Fprint(out, held[event.test])
			delete(held, event.test)
		}
	}
	fmt.Fprintf(out, "%d passed, %d failed, %d skipped\n", passed, failed, skipped)
	return passed > 0 && failed == 0 && skipped == excused
}
