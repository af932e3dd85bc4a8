package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// A tuple that kills the process and a kill from outside leave the same data
// folder. Only a parent process can tell them apart: it outlives the first. So
// where a folder shows signs of poison, Main runs its command as a child.
const (
	// envParent holds the parent's process id. envCrashed is set once a child has died.
	envParent  = "STORMLESS_PARENT"
	envCrashed = "STORMLESS_CRASHED"
	// A child that ends in good order adds this to its exit status.
	orderly = 113
	// maxDeaths is enough to park some twenty tuples.
	maxDeaths = 100
)

// errTroubled ends a command before it has begun, so that a child can run it.
var errTroubled = errors.New("the data folder needs a supervised run")

// supervise runs the command in one child after another, until one ends in good order.
func (p *program) supervise(ctx context.Context, args []string, repeatable bool) int {
	self, err := os.Executable()
	env := append(os.Environ(), envParent+"="+strconv.Itoa(os.Getpid()))
	for deaths := 0; err == nil; deaths++ {
		child := exec.CommandContext(ctx, self, args...)
		child.Env, child.Stdin, child.Stdout, child.Stderr = env, p.stdin, p.stdout, p.stderr
		child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
		if err = child.Run(); child.ProcessState == nil {
			break
		}
		if status := child.ProcessState.ExitCode() - orderly; status >= exitDone && status <= exitUsage {
			return status
		}
		err = ctx.Err()
		if deaths == maxDeaths {
			err = fmt.Errorf("the process died %d times; the same command goes on from here", maxDeaths)
		}
		if !repeatable {
			err = errors.New("standard input cannot be read again: to find the tuple that kills the process, run with no input")
		}
		if deaths == 0 {
			env = append(env, envCrashed+"=1")
		}
		fmt.Fprintf(p.stderr, "%s: the process died (%s)\n", p.plan.Name, child.ProcessState)
	}
	fmt.Fprintf(p.stderr, "%s: %v\n", p.plan.Name, err)
	return exitFailed
}

func (p *program) readsStdin(cmd *cobra.Command) bool {
	args := cmd.Flags().Args()
	return cmd.Flags().Changed("stdin") ||
		cmd.Name() == "run" && (slices.Contains(args, "-") || len(args) == 0 && len(p.plan.Sources) > 0 && piped(p.stdin))
}

// followParent makes a child die with its parent, and reports whether this is a child.
func (p *program) followParent() bool {
	parent, err := strconv.Atoi(os.Getenv(envParent))
	if err != nil {
		return false
	}
	p.crashed = os.Getenv(envCrashed) != ""
	// The programs that handlers start are not children of that parent.
	_, _ = os.Unsetenv(envParent), os.Unsetenv(envCrashed)
	go func() {
		for os.Getppid() == parent {
			time.Sleep(5 * time.Millisecond)
		}
		os.Exit(exitFailed)
	}()
	return true
}
