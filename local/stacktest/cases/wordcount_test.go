package cases_test

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"

	"github.com/stormless/stormless/internal/assert"
	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/manifest"
	"github.com/stormless/stormless/internal/opsapi"
	"github.com/stormless/stormless/local/stacktest"
)

func TestDeployedWordCountIsExact(t *testing.T) {
	t.Parallel()
	s := bed.Deploy(t, stacktest.Options{Package: "../../../examples/wordcount"})
	goroot := strings.TrimSpace(string(assert.Must(exec.Command("go", "env", "GOROOT").Output())))
	book := string(assert.Must(os.ReadFile(filepath.Join(goroot, "src", "testdata", "Isaac.Newton-Opticks.txt"))))

	// Each round adds the book once more, under a heading that makes it new input.
	counts := map[string]int{}
	round := func(t *testing.T) (file string) {
		text := t.Name() + "\n" + book
		for word := range strings.FieldsSeq(text) {
			counts[word]++
		}
		file = filepath.Join(t.TempDir(), "book.txt")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}
	expect := func(t *testing.T, result string) {
		t.Helper()
		var want []string
		for _, word := range slices.Sorted(maps.Keys(counts)) {
			want = append(want, fmt.Sprintf("%s\t%d\n", word, counts[word]))
		}
		if diff := cmp.Diff(want, slices.Collect(strings.Lines(result))); diff != "" {
			t.Fatalf("the counts differ (-want +got):\n%.2000s", diff)
		}
	}

	t.Run("undisturbed", func(t *testing.T) {
		expect(t, s.Run(t, "run", round(t)))
	})
	t.Run("with every message delivered twice", func(t *testing.T) {
		s.DeliverTwice(true)
		defer s.DeliverTwice(false)
		s.Run(t, "send", "lines", round(t))
		s.Idle(t)
		expect(t, s.Run(t, "state", "counts"))
	})
	t.Run("with functions killed and responses dropped", func(t *testing.T) {
		s.DropResponses(0.1)
		defer s.DropResponses(0)
		defer killAtWork(t, s, "lines", "split", "count")()
		expect(t, s.Run(t, "run", round(t)))
	})
	t.Run("rescaled under load", func(t *testing.T) {
		for _, tasks := range []string{"3", "16"} {
			t.Run(tasks, func(t *testing.T) {
				s.Run(t, "send", "lines", round(t))
				s.Run(t, "rescale", "count", tasks)
			})
		}
		expect(t, s.Run(t, "run"))
		assert.Says(t, s.Run(t, "status"), "count      16", "Nothing needs attention")
	})
	t.Run("backed up into a data folder", func(t *testing.T) {
		backup, data := filepath.Join(t.TempDir(), "backup"), t.TempDir()
		s.Run(t, "state", "export", backup)
		binary := s.Command(t.Context()).Path
		assert.OK(t, exec.Command(binary, "state", "import", backup, "--data", data).Run())
		expect(t, string(assert.Must(exec.Command(binary, "state", "counts", "--data", data).Output())))
	})
	t.Run("seen through serve", func(t *testing.T) {
		server := s.Command(t.Context(), "serve", "--addr", "127.0.0.1:0")
		said := bufio.NewReader(assert.Must(server.StderrPipe()))
		assert.OK(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // The end of the test's context kills it.
		_, address, _ := strings.Cut(strings.TrimSpace(assert.Must(said.ReadString('\n'))), " on ")
		assert.Equal(t, assert.Must(opsapi.Client{URL: address}.Status(t.Context())).Components[2].Tasks, 16)
	})
	t.Run("every tree is complete", func(t *testing.T) {
		s.Idle(t)
		s.RunJanitor(t)
		if s.Calls()[stacktest.Call{Function: "count", Action: "dynamodb:UpdateItem"}] == 0 {
			t.Error("no share was ever added to a tree")
		}
		for _, item := range assert.Must(dynamodb.NewFromConfig(s.Config()).Scan(t.Context(), &dynamodb.ScanInput{TableName: &s.Table})).Items {
			if partition := item[manifest.PartitionKey].(*types.AttributeValueMemberS).Value; strings.HasPrefix(partition, head.Trees("")) {
				t.Errorf("a tree is left in %s", partition)
			}
		}
		expect(t, s.Run(t, "state", "counts"))
	})
	s.CheckPolicies(t)
}

// killAtWork kills each function once, just after its next write of a head,
// when its effects are still to be done. It returns a wait for that to be over.
func killAtWork(t *testing.T, s *stacktest.Stack, functions ...string) (wait func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var killers sync.WaitGroup
	for _, function := range functions {
		commit := stacktest.Call{Function: function, Action: "dynamodb:PutItem"}
		before := s.Calls()[commit]
		killers.Go(func() {
			for s.Calls()[commit] == before {
				if ctx.Err() != nil {
					t.Errorf("%s committed nothing, so it was not killed", function)
					return
				}
				time.Sleep(time.Millisecond)
			}
			s.Kill(function)
		})
	}
	return func() {
		cancel()
		killers.Wait()
	}
}
