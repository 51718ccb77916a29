package wake

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// OpenDoor lets the programs that an agent starts reach this very process, with its settings and
// its upstreams, and yet be told no secret. It passes each connection to serve until shut is called.
// The socket is in a folder that only this user can enter.
func OpenDoor(ctx context.Context, serve func(context.Context, net.Conn)) (socket string, shut func(), err error) {
	dir, err := os.MkdirTemp("", "magpie-")
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, "tools")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				serve(ctx, conn)
			})
		}
	})
	return socket, func() {
		cancel()
		_ = listener.Close()
		serving.Wait()
		_ = os.RemoveAll(dir)
	}, nil
}

// Relay joins in and out to the socket of [OpenDoor] until that is shut or ctx ends.
func Relay(ctx context.Context, socket string, in io.Reader, out io.Writer) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() { // nothing can interrupt a read from stdin, so this is not waited for
		_, _ = io.Copy(conn, in)
		_ = conn.CloseWrite()
	}()
	if _, err := io.Copy(out, conn); ctx.Err() == nil {
		return err
	}
	return nil
}
