//go:build linux || darwin

package local_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

var (
	program = flag.String("program", "", "a build of examples/wordcount, to kill in place of the test's own")
	input   = flag.String("input", "", "a file for the run that is killed")
	kills   = flag.Int("kills", 6, "how often to kill it")
)

func TestKilledRunsEndExact(t *testing.T) {
	j := newJob(t, prose(60_000))
	if *program != "" {
		j.program = *program
	}
	if *input != "" {
		j.file = *input
	}
	// The kills are spread over the time that a whole run takes.
	began := time.Now()
	j.start().wait()
	whole := time.Since(began)

	for landed, restarts := 0, 0; landed < *kills; restarts++ {
		if err := os.RemoveAll(j.data); err != nil {
			t.Fatal(err)
		}
		for landed = 0; landed < *kills; landed++ { //nolint:intrange // The count outlives the loop.
			p, after := j.start(), rand.N(whole*4/time.Duration(*kills+restarts*restarts))
			timer := time.AfterFunc(after, func() { _ = p.Process.Kill() })
			_, status := p.wait()
			timer.Stop()
			if status > 0 {
				t.Fatalf("status %d: %s", status, &p.stderr)
			}
			if status == 0 {
				break // It was done too soon: start afresh, with shorter lives.
			}
			t.Logf("killed after %v of a run of %v", after, whole)
		}
		j.finish()
	}
}

func TestASecondProcessIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t, "a slow a\n")
	first, second := j.hang(), j.start()
	if _, status := second.wait(); status != 1 || !strings.Contains(second.stderr.String(), j.data+": another process is using it") {
		t.Errorf("the second process ended with status %d and %q", status, &second.stderr)
	}
	_ = first.Process.Kill()
	first.wait()
	j.finish()
}

func TestCtrlCStopsCleanly(t *testing.T) {
	t.Parallel()
	j := newJob(t, "a slow a\n")
	// From the third run on, the signal has to pass through a supervisor.
	for range 4 {
		p := j.hang()
		_ = p.Process.Signal(os.Interrupt)
		if out, status := p.wait(); status != 1 || out != "" || !strings.HasSuffix(p.stderr.String(), "interrupted; the same command resumes\n") {
			t.Fatalf("it ended with status %d, %q and %q", status, out, &p.stderr)
		}
	}
	j.finish()
}

func TestAFullDiskIsAClearErrorAndLosesNothing(t *testing.T) {
	t.Parallel()
	j := newJob(t, prose(40_000))
	p := j.start(envProgram + "=100000")
	if out, status := p.wait(); status != 1 || out != "" || !strings.Contains(p.stderr.String(), "cannot write to data folder "+j.data) {
		t.Errorf("it ended with status %d, %d bytes of result and %q", status, len(out), &p.stderr)
	}
	j.finish()
}
