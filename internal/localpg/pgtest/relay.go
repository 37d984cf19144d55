package pgtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Relay passes connections from a loopback port to a test's own PostgreSQL.
type Relay struct {
	Port int
	// Cuts is how many connections are yet to be cut just after they have sent a
	// COMMIT, or history in one round trip, so that the reply is lost.
	Cuts atomic.Int64
}

func listen(t testing.TB) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// FreePort returns a loopback port that is free at this moment.
func FreePort(t testing.TB) int {
	listener, port := listen(t)
	listener.Close()
	return port
}

// NewRelay relays to a host, or to the socket in a folder, until the test ends.
func NewRelay(t testing.TB, host string, port int) *Relay {
	listener, own := listen(t)
	t.Cleanup(func() { listener.Close() })
	r := &Relay{Port: own}
	network, address := pgconn.NetworkAddress(host, uint16(port))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.relay(client, network, address)
		}
	}()
	return r
}

func (r *Relay) relay(client net.Conn, network, address string) {
	defer client.Close()
	server, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer server.Close()
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	for buffer := make([]byte, 256<<10); ; {
		n, err := client.Read(buffer)
		// A prepared COMMIT does not show, but history's events do, and the Sync that ends a batch.
		ends := bytes.HasSuffix(buffer[:n], []byte("S\x00\x00\x00\x04")) && events.Match(buffer[:n])
		cut := (ends || bytes.Contains(buffer[:n], []byte("commit\x00"))) && r.Cuts.Load() > 0 && r.Cuts.Add(-1) >= 0
		if cut {
			client.Close()
		}
		if _, writeErr := server.Write(buffer[:n]); cut {
			<-replied
			return
		} else if err != nil || writeErr != nil {
			return
		}
	}
}

// Binaries returns the folder of the programs that belong to the tests' PostgreSQL.
func Binaries(t testing.TB) (folder string) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, URL())
	if err == nil {
		defer conn.Close(ctx)
		err = conn.QueryRow(ctx, `SELECT setting FROM pg_config WHERE name = 'BINDIR'`).Scan(&folder)
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

// events matches the start of a row's stored events.
var events = regexp.MustCompile(`\[\[\d+,\d,\d,\d+,"`)
