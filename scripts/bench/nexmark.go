package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/stormless/stormless/examples/nexmark/events"
)

var (
	nexmarkPeer    = flag.String("nexmark-peer", "", "time this `command` beside each Nexmark query, and compare their rows")
	nexmarkFile    = flag.String("nexmark-file", "", "run the queries on this `file`, and not on 5 million fresh events")
	nexmarkQueries = flag.String("queries", "q1,q2,q3,q4,q5,q7,q8,q11,q15,q17,q18,q20", "the Nexmark queries to run")
)

// nexmark takes turns with the peer, so that both meet the same noise.
func (b *bench) nexmark() {
	heading("`nexmark run --data`", "Rows", "Wall time", "Peak memory", "The peer's job", "Ratio")
	binary, input := b.example("nexmark"), b.auctionEvents()
	queries, logRatios := strings.Split(*nexmarkQueries, ","), 0.0
	for _, query := range queries {
		var ours, theirs []float64
		var memory []int64
		var rows rowSet
		for range *runs {
			var o outcome
			o, rows = b.ourQuery(binary, query, input)
			ours, memory = append(ours, o.seconds), append(memory, o.mebibytes)
			if *nexmarkPeer == "" {
				continue
			}
			seconds, want := b.peerQuery(query, input)
			if rows != want {
				log.Panicf("%s: our %d rows differ from the peer's %d", query, rows.count, want.count)
			}
			theirs = append(theirs, seconds)
		}
		peerTime, ratio := "", ""
		if theirs != nil {
			peerTime, ratio = spread(theirs), fmt.Sprintf("%.1fx", median(theirs)/median(ours))
			logRatios += math.Log(median(theirs) / median(ours))
		}
		row(query, rows.count, spread(ours), fmt.Sprint(median(memory), " MiB"), peerTime, ratio)
	}
	if *nexmarkPeer != "" {
		row("Geometric mean", "", "", "", "", fmt.Sprintf("%.2fx", math.Exp(logRatios/float64(len(queries)))))
	}
}

func (b *bench) auctionEvents() string {
	if *nexmarkFile != "" {
		return *nexmarkFile
	}
	file := must(os.Create(filepath.Join(b.dir, "auctions.jsonl")))
	config := events.Config{Events: 5e6, Seed: *seed, PerSecond: events.UsualRate}
	check(errors.Join(config.Write(file), file.Sync(), file.Close()))
	return file.Name()
}

func (b *bench) ourQuery(binary, query, input string) (outcome, rowSet) {
	dir := must(os.MkdirTemp(b.dir, query))
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "out")
	check(os.Mkdir(out, 0o700))
	printed := must(os.Create(filepath.Join(out, "printed")))
	cmd := command("NEXMARK_QUERY="+query, binary, "run", "--json", "--data", filepath.Join(dir, "data"), "--out", out, input)
	cmd.Stdout = printed
	o := timedOn(input, cmd)
	check(printed.Close())
	return o, rowsUnder(out, columnsOf)
}

func (b *bench) peerQuery(query, input string) (seconds float64, rows rowSet) {
	out := must(os.MkdirTemp(b.dir, query))
	defer os.RemoveAll(out)
	words := strings.Fields(*nexmarkPeer)
	p := timedOn(input, exec.Command(words[0], append(words[1:], query, input, out)...))
	if job := jobTime.FindSubmatch(p.stderr); job != nil {
		p.seconds = must(strconv.ParseFloat(string(job[1]), 64)) / 1000
	}
	return p.seconds, rowsUnder(out, func(_, line []byte) []byte { return line })
}

// rowSet stands for rows in any order, by the sum of their hashes.
type rowSet struct{ count, sum uint64 }

// rowsUnder reads each line of each file in a folder as a row.
func rowsUnder(dir string, columns func(scratch, line []byte) []byte) (rows rowSet) {
	scratch := make([]byte, 0, 4<<10)
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := must(os.Open(path))
		defer file.Close()
		lines := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
		for lines.Scan() {
			rows.count++
			rows.sum += xxh3.Hash(columns(scratch, lines.Bytes()))
		}
		return lines.Err()
	}))
	return rows
}

// columnsOf joins with tabs the values of a row, which may be the "value" of a printed line.
// No text in the events needs an escape, so a quote always starts or ends a string.
func columnsOf(joined, line []byte) []byte {
	if _, value, printed := bytes.Cut(line, []byte(`,"value":`)); printed {
		line = value
	}
	for {
		_, rest, found := bytes.Cut(line, []byte(`":`))
		if !found {
			return bytes.TrimSuffix(joined, []byte("\t"))
		}
		var value []byte
		if rest[0] == '"' {
			value, line, _ = bytes.Cut(rest[1:], []byte(`"`))
		} else {
			end := bytes.IndexAny(rest, ",}")
			value, line = rest[:end], rest[end:]
		}
		joined = append(append(joined, value...), '\t')
	}
}
