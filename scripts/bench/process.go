package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// program builds a package of this module.
func (b *bench) program(pkg string) string {
	binary := filepath.Join(b.dir, filepath.Base(pkg))
	if _, err := os.Stat(binary); err != nil {
		timed(exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, pkg))
	}
	return binary
}

func (b *bench) example(name string) string { return b.program("./examples/" + name) }

func command(env, binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), strings.Fields(env)...)
	return cmd
}

type outcome struct {
	seconds        float64
	mebibytes      int64
	stdout, stderr []byte
}

func timed(cmd *exec.Cmd) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stderr = &stderr
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	began := time.Now()
	check(cmd.Start())
	var peak atomic.Int64
	go watchMemory(cmd.Process.Pid, &peak)
	if err := cmd.Wait(); err != nil {
		log.Panicf("%s: %v\n%s", cmd, err, &stderr)
	}
	return outcome{time.Since(began).Seconds(), peak.Load() >> 10, stdout.Bytes(), stderr.Bytes()}
}

// timedOn first reads a command's input, so that no command pays for a file that has left the system's cache.
func timedOn(input string, cmd *exec.Cmd) outcome {
	file := must(os.Open(input))
	must(io.Copy(io.Discard, file))
	check(file.Close())
	return timed(cmd)
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchMemory follows a process on Linux. The figure that wait gives would include this process's own.
func watchMemory(pid int, kibibytes *atomic.Int64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/status")) // It goes with the process.
		mark := highWaterMark.FindSubmatch(status)
		if mark == nil {
			return
		}
		kibibytes.Store(must(strconv.ParseInt(string(mark[1]), 10, 64)))
	}
}

// inMemory, among a run's variables, has it use no data folder.
const inMemory = "BENCH=memory"

// run times the run command on a fresh data folder.
func (b *bench) run(env, binary, input string) outcome {
	if strings.Contains(env, inMemory) {
		return timedOn(input, command(env, binary, "run", input))
	}
	data := filepath.Join(b.dir, "data")
	defer os.RemoveAll(data)
	return timedOn(input, command(env, binary, "run", "--data", data, "--out", data, input))
}

// serve starts the serve command, and returns its address and the way to stop it.
func serve(binary string, args ...string) (url string, stop func()) {
	cmd := command("", binary, append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)
	said := bufio.NewReader(must(cmd.StderrPipe()))
	check(cmd.Start())
	_, url, _ = strings.Cut(strings.TrimSpace(must(said.ReadString('\n'))), " on ")
	go io.Copy(os.Stderr, said) //nolint:errcheck // It ends with the process.
	return url, func() { check(cmd.Process.Kill()); _ = cmd.Wait() }
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// ask posts a body or, with none, gets.
func ask(url string, body []byte) []byte {
	request := must(http.NewRequest(http.MethodGet, url, bytes.NewReader(body)))
	if body != nil {
		request.Method = http.MethodPost
	}
	response, err := client.Do(request)
	check(err)
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	if response.StatusCode >= http.StatusMultipleChoices {
		log.Panicf("%s: %s: %s", url, response.Status, reply)
	}
	return reply
}
