package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stormless/stormless/internal/deploy/cost"
	"github.com/stormless/stormless/internal/platform/meter"
)

var jobTime = regexp.MustCompile(`job time: (\d+) ms`)

// speed takes turns with the peer, so that both meet the same noise.
func (b *bench) speed() {
	heading("`wordcount run --data`", "Wall time", "Peak memory", "Peer", "Ratio")
	for _, c := range []struct {
		name, env string
		words     int
		peerFlags []string
	}{
		{"1 M words, beside the peer's wall time", "", 1e6, nil},
		{"100 M words, beside its job time", "", 100e6, nil},
		{"The same, with combiners", "WORDCOUNT_COMBINE=1", 100e6, []string{"--combine"}},
	} {
		binary, input := b.example("wordcount"), b.words(c.words)
		var ours, theirs []float64
		var memory []int64
		for range *runs {
			o := b.run(c.env, binary, input)
			checkTotal(o.stdout, c.words)
			ours, memory = append(ours, o.seconds), append(memory, o.mebibytes)
			if *peer != "" {
				p := timedOn(input, exec.Command(*peer, append(c.peerFlags, input)...))
				if job := jobTime.FindSubmatch(p.stderr); job != nil && c.words > 1e6 {
					p.seconds = must(strconv.ParseFloat(string(job[1]), 64)) / 1000
				}
				theirs = append(theirs, p.seconds)
			}
		}
		peerTime, ratio := "", ""
		if theirs != nil {
			peerTime, ratio = spread(theirs), fmt.Sprintf("%.1fx", median(theirs)/median(ours))
		}
		row(c.name, spread(ours), fmt.Sprint(median(memory), " MiB"), peerTime, ratio)
	}
}

func spread(seconds []float64) string {
	return fmt.Sprintf("%.2f s (%.2f to %.2f)", median(seconds), slices.Min(seconds), slices.Max(seconds))
}

func checkTotal(counts []byte, words int) {
	for line := range strings.Lines(string(counts)) {
		words -= must(strconv.Atoi(strings.Fields(line)[1]))
	}
	if words != 0 {
		log.Panicf("the counts are %d short", words)
	}
}

func (b *bench) bill() {
	heading("The bill of `wordcount`, modelled", "Stormless", "A message for each word", "Managed Flink")
	binary, file := b.example("wordcount"), filepath.Join(b.dir, "bill")
	var bill meter.Bill
	timed(command("", binary, "run", "--meter", file, b.words(100e6)))
	check(json.Unmarshal(must(os.ReadFile(file)), &bill))
	row("In bulk, for a million words", fmt.Sprintf("$%.5f", bill.USD/100), "$0.82", "")
	for _, c := range [][]string{
		{"1,000 lines a second, posted once a second, 5 s of linger, a month", b.words(1e6), "--rate=1000", "--linger=5s"},
		{"The same with 60 s of linger", b.words(1e6), "--rate=1000", "--linger=60s"},
		{"1 line a second, posted once a second, 5 s of linger, a month", b.words(1e6), "--rate=1", "--linger=5s"},
		{"The same lines, posted once a minute", b.words(1e6), "--rate=1", "--every=1m"},
		{"Idle, a month"},
	} {
		var e cost.Estimate
		check(json.Unmarshal(timed(command("", binary, append([]string{"cost", "--json"}, c[1:]...)...)).stdout, &e))
		row(c[0], fmt.Sprintf("$%.2f", e.USD), fmt.Sprintf("$%.0f", e.Chain), fmt.Sprintf("$%.0f", e.Flink))
	}
}
