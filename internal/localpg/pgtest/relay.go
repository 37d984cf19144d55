package pgtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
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

// lastPort starts at a place of its own in each test program.
var lastPort atomic.Int64

// FreePort returns a loopback port for a program that the test starts. It lies below
// the ports that the system hands out, so no connection takes it in the meantime.
func FreePort(t testing.TB) int {
	lastPort.CompareAndSwap(0, int64(20_000+os.Getpid()%240*50))
	for port := int(lastPort.Add(1)); port < 32_768; port = int(lastPort.Add(1)) {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// NewRelay relays to a host, or to the socket in a folder, until the test ends.
func NewRelay(t testing.TB, host string, port int) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port}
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
