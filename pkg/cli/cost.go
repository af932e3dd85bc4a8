package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stormless/stormless/internal/deploy/cost"
	"github.com/stormless/stormless/internal/input/text"
)

// maxSample is how much of a sample is read.
const maxSample = 64 << 20

func (p *program) costCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost [FILE|-]",
		Short: "Estimate a month's bill, for lines like those of a sample or for none",
		Long: "Estimate a month's bill on AWS, for lines like those of a sample posted to the first source, or with no sample for an idle stack.\n" +
			"With --call, or in a topology that takes only calls, each line is the argument of a call.\n" +
			"The handlers run on the sample many times over. Sinks are not written, transactions are not committed, and no source is polled.\n" +
			"It asks first if the topology has a secret or a permission, opens a resource, or calls out through net/http's default transport.",
		Args: cobra.MaximumNArgs(1),
	}
	load, flags := cost.Load{}, cmd.Flags()
	flags.Float64Var(&load.PerSecond, "rate", 100, "so many `lines`, or calls, a second")
	flags.StringVar(&load.Function, "call", "", "call this `function` with each line")
	flags.DurationVar(&load.Every, "every", time.Second, "the time between posts")
	linger := flags.Duration("linger", 0, "take this for the source's linger")
	asJSON, encoding := flags.Bool("json", false, "print JSON"), encodingFlag(cmd)
	yes := flags.Bool("yes", false, "let the handlers reach outside services without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		takesPosts := len(p.plan.Sources) > 0 && p.plan.Sources[0].Post != nil
		if load.Function == "" && !takesPosts && len(p.plan.Functions) > 0 {
			load.Function = p.plan.Functions[0].Name
		}
		switch {
		case !(load.PerSecond >= 0 && load.PerSecond <= 1e6) || load.Every < 10*time.Millisecond || load.Every > time.Hour:
			return usageError("--rate is 0 to 1,000,000, and --every 10ms to 1h")
		case len(args) == 0 && flags.Changed("rate"):
			return usageError("--rate needs a sample of the input")
		case len(args) == 0:
			load.PerSecond = 0
		case load.Function != "" && flags.Changed("linger"):
			return usageError("--linger is for posts, not calls")
		case load.Function == "" && !takesPosts:
			return usageError("this topology takes no posts: meter a run with --meter, and add what 'cost' gives with no sample")
		default:
			if load.Sample, err = p.sample(args[0], *encoding); err != nil {
				return err
			}
			if flags.Changed("linger") {
				p.plan.Sources[0].Spout.Spout.Linger = *linger
			}
		}
		bar := p.costBar()
		load.Progress = func(done float64) { _ = bar.Set(int(100 * done)) }
		consent := func(reason string) error {
			_ = bar.Clear()
			return p.askConsent(reason)
		}
		if *yes {
			consent = func(string) error { return nil }
		}
		estimate, err := cost.Monthly(cmd.Context(), p.plan, load, consent)
		_ = bar.Finish()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printLine(p.stdout, estimate)
		}
		return printEstimate(p.stdout, estimate, load.Function == "")
	}
	return cmd
}

// costBar draws progress in percent, if standard error is a terminal.
func (p *program) costBar() *progressbar.ProgressBar {
	if file, ok := p.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return progressbar.NewOptions(100, progressbar.OptionSetWriter(io.Discard))
	}
	return progressbar.NewOptions(100, progressbar.OptionSetWriter(p.stderr), progressbar.OptionSetDescription("Running the sample"),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
}

// askConsent asks on the terminal, and refuses where there is none.
func (p *program) askConsent(reason string) error {
	risk := "cost runs the handlers many times over, and they can reach real services: " + reason
	if file, ok := p.stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return fmt.Errorf("%s; point them at nothing that matters, and add --yes", risk)
	}
	fmt.Fprintf(p.stderr, "%s.\nGo on? [y/N] ", risk)
	var answer string
	_, _ = fmt.Fscanln(p.stdin, &answer) // No answer is a no.
	if !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("stopped before any outside call")
	}
	return nil
}

func (p *program) sample(path, encoding string) (lines [][]byte, err error) {
	open := func(int64) (io.ReadCloser, error) {
		if path == "-" {
			return io.NopCloser(p.stdin), nil
		}
		return os.Open(path)
	}
	_, _, err = text.Read(open, text.Cursor{}, text.Options{Encoding: encoding, Budget: maxSample}, func(l *text.Line) bool {
		lines = append(lines, bytes.Clone(l.Text))
		return true
	})
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("the sample %s has no lines", path)
	}
	return lines, err
}

func printEstimate(out io.Writer, e cost.Estimate, posts bool) error {
	w, s := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), e.Services
	fmt.Fprintf(w, "Stormless\t$%.2f a month\n  SQS\t$%.2f\n  DynamoDB\t$%.2f\n  S3\t$%.2f\n  Lambda\t$%.2f\n  API Gateway\t$%.2f\n  CloudWatch\t$%.2f\n",
		e.USD, s.SQS, s.DynamoDB, s.S3, s.Lambda, s.Gateway, s.CloudWatch)
	if s.Other > 0 {
		fmt.Fprintf(w, "  Other services\t$%.2f\n", s.Other)
	}
	fmt.Fprintf(w, "A message and a write for each tuple\t$%.2f\nManaged Flink, at least\t$%.2f\n\n", e.Chain, e.Flink)
	if e.Hops > 0 {
		fmt.Fprintf(w, "From input to committed result: %d ms in the median, %d ms at worst. Queue hops: %d.\n", e.Latency.Median, e.Latency.Worst, e.Hops)
	}
	if e.Behind {
		fmt.Fprintln(w, "The topology does not keep up with this rate: its backlog grows. Give its slowest bolt more tasks.")
	}
	if e.Weight > 1 {
		fmt.Fprintf(w, "To call the handlers less, each line that was run stands for %.3g.\n", e.Weight)
	}
	if e.Failed > 0 {
		fmt.Fprintf(w, "%d calls failed or timed out.\n", e.Failed)
	}
	if posts && e.Chain > 0 && e.Chain < e.USD {
		fmt.Fprintln(w, "Stormless is the dearer choice here: with so few tuples, a message for each costs less. A longer --linger narrows the gap.")
	}
	if e.Flink < e.USD {
		fmt.Fprintln(w, "Stormless may be the dearer choice here: a small cluster costs less, if it can carry this load.")
	}
	if e.Parked > 0 {
		fmt.Fprintf(w, "%d tuples were parked, so what would follow from them is not priced.\n", e.Parked)
	}
	if len(e.Skipped) > 0 {
		fmt.Fprintf(w, "Not run, and so not priced: %s.\n", strings.Join(e.Skipped, ", "))
	}
	fmt.Fprintln(w, "This is a model: us-east-1 list prices, assumed latencies, and no more state than the sample makes.")
	return w.Flush()
}
