package sink_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/sink"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func ExampleS3() {
	t := topology.New("archive")
	keep := t.Bolt("keep")
	archive := sink.S3[map[string]int](keep, "lengths", sink.Bucket{})
	source.Lines(t, "lines").Shuffle().To(keep, func(c *topology.Context, line string) error {
		archive.Write(c, map[string]int{line: len(line)})
		return nil
	})

	// Embedded, it writes files.
	out, _ := os.MkdirTemp("", "")
	defer os.RemoveAll(out)
	cli.Run(context.Background(), t, []string{"run", "--out", out}, strings.NewReader("one\nthree\n"), os.Stdout, os.Stderr)
	files, _ := filepath.Glob(filepath.Join(out, "lengths", "*.jsonl"))
	written, _ := os.ReadFile(files[0])
	fmt.Print(string(written))
	// Output:
	// {"one":3}
	// {"three":5}
}
