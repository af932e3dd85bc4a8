package drpc_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/drpc"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

// command runs a topology as its program would, given these arguments.
func command(t *topology.Topology, args ...string) {
	cli.Run(context.Background(), t, args, nil, os.Stdout, os.Stdout)
}

func exclaim() *topology.Topology {
	t := topology.New("shout")
	exclaim := drpc.New[string, string](t, "exclaim")
	exclaim.Handle(t.Bolt("exclaim", topology.Tasks(3)), func(_ *topology.Context, word string) (string, error) {
		return word + "!!!", nil
	})
	return t
}

func Example() {
	command(exclaim(), "call", "exclaim", "hello")
	// Output: hello!!!
}

func split(_ *topology.Context, text string) ([]string, error) { return strings.Fields(text), nil }

func ExampleDistinct() {
	t := topology.New("vocabulary")
	texts := drpc.New[string, int64](t, "vocabulary").Arguments()
	words := drpc.FlatMap(texts, t.Bolt("split"), split)
	distinct := drpc.Distinct(words, t.Bolt("distinct", topology.Tasks(4)))
	drpc.Aggregate(distinct, t.Bolt("count"), aggregate.Count[string]())

	command(t, "call", "vocabulary", "to be or not to be")
	// Output: 4
}

func ExampleQuery() {
	wordcount := func() *topology.Topology {
		t := topology.New("wordcount")
		count := t.Bolt("count", topology.Tasks(4))
		counts := topology.State[string, int64](count, "counts")
		topology.Fields(source.Lines(t, "words"), topology.Self).To(count, func(c *topology.Keyed[string], _ string) error {
			counts.Set(c, counts.Get(c)+1)
			return nil
		})

		words := drpc.FlatMap(drpc.New[string, int64](t, "total").Arguments(), t.Bolt("split"), split)
		found := drpc.Query(words, count, func(c *topology.Keyed[string]) (int64, error) {
			return counts.Get(c), nil
		})
		drpc.Aggregate(found, t.Bolt("sum"), aggregate.Sum(topology.Self[int64]))
		return t
	}

	data, _ := os.MkdirTemp("", "query")
	defer os.RemoveAll(data)
	cli.Run(context.Background(), wordcount(), []string{"run", "--data", data}, strings.NewReader("cat\ndog\ncat\neel\n"), os.Stdout, os.Stdout)
	command(wordcount(), "call", "--data", data, "total", "cat dog")
	// Output:
	// cat	2
	// dog	1
	// eel	1
	// 3
}

func ExampleFunction_Reply() {
	t := topology.New("longest")
	longest := drpc.New[string, string](t, "longest")

	split := t.Bolt("split")
	words := topology.Output[string](split, "words")
	longest.To(split, func(c *topology.Context, text string) error {
		for word := range strings.FieldsSeq(text) {
			words.Emit(c, word)
		}
		return nil
	})

	pick := t.Bolt("pick", topology.Tasks(3))
	best := topology.BatchValue[string](pick, "best")
	words.ByBatch().To(pick, func(c *topology.Context, word string) error {
		if len(word) > len(best.Get(c)) {
			best.Set(c, word)
		}
		return nil
	})
	pick.OnFinish(func(c *topology.Context) error {
		longest.Reply(c, best.Get(c))
		return nil
	})

	command(t, "call", "longest", "a storm in a teacup")
	// Output: teacup
}

func ExampleCall() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	client := drpc.NewClient(os.Getenv("REACH_URL"), cfg)
	reach, err := drpc.Call[int64](ctx, client, "reach", "tech.backtype.com/blog/123")
	fmt.Println(reach, err)
}
