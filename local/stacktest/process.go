package stacktest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"time"
)

// server is a child process that listens on loopback.
type server struct {
	url    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// startServer offers the command two free ports and waits until it listens on
// the first. It tries again if the command exits, as a port can be taken meanwhile.
func startServer(ctx context.Context, command func(ports [2]string) *exec.Cmd) (*server, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for attempt := 1; ; attempt++ {
		ports, err := freePorts()
		if err != nil {
			return nil, err
		}
		s := &server{url: "http://127.0.0.1:" + ports[0], cmd: command(ports), exited: make(chan struct{})}
		s.cmd.WaitDelay, s.cmd.SysProcAttr = time.Second, diesWithParent()
		if err := s.cmd.Start(); err != nil {
			return nil, err
		}
		go func() {
			_ = s.cmd.Wait() // It ends by being killed.
			close(s.exited)
		}()
		if s.listens(ctx) {
			return s, nil
		}
		s.kill()
		if attempt == 3 || ctx.Err() != nil {
			return nil, fmt.Errorf("%s did not start listening: %v", s.cmd.Path, s.cmd.ProcessState)
		}
	}
}

func (s *server) listens(ctx context.Context) bool {
	for pause(ctx, 20*time.Millisecond) {
		select {
		case <-s.exited:
			return false
		default:
		}
		if conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://")); err == nil {
			conn.Close()
			return true
		}
	}
	return false
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // It may have ended already.
	<-s.exited
}

func freePorts() (ports [2]string, err error) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer listener.Close()
		ports[i] = strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")
	}
	return ports, nil
}

// output runs a command. Its error holds what the command wrote to standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// pause waits, and reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
