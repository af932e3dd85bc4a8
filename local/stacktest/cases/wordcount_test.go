package cases_test

import (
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
