//go:build linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
)

// database is a primary and its synchronous standby, each behind a relay.
type database struct {
	t       *testing.T
	bin     string
	folder  string
	as      *syscall.Credential
	relays  [2]*pgtest.Relay
	primary int
}

const settings = `listen_addresses = ''
shared_buffers = 256MB
max_wal_size = 4GB
wal_keep_size = 2GB
wal_log_hints = on
synchronous_standby_names = '*'
wal_retrieve_retry_interval = 100ms
log_min_messages = fatal
`

func newDatabase(t *testing.T) *database {
	d := &database{t: t, bin: pgtest.Binaries(t), folder: must(os.MkdirTemp("", "wfmc-faults"))}
	if os.Geteuid() == 0 {
		nobody := must(user.Lookup("nobody"))
		d.as = &syscall.Credential{Uid: uint32(must(strconv.Atoi(nobody.Uid))), Gid: uint32(must(strconv.Atoi(nobody.Gid)))}
		ok(os.Chown(d.folder, int(d.as.Uid), int(d.as.Gid)))
	}
	t.Cleanup(func() {
		for i := range 2 {
			_ = d.command("pg_ctl", "stop", "-m", "immediate", "-D", d.data(i)).Run()
		}
		_ = os.RemoveAll(d.folder)
	})
	d.run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "postgres", d.data(0))
	file := must(os.OpenFile(filepath.Join(d.data(0), "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0))
	must(file.WriteString(settings))
	ok(file.Close())
	d.start(0)
	d.run("pg_basebackup", "--no-sync", "-c", "fast", "-R", "-D", d.data(1), "-d", d.direct(0))
	d.start(1)
	for i := range 2 {
		d.relays[i] = pgtest.NewRelay(t, d.folder, 5000+i)
	}
	return d
}

func (d *database) data(i int) string { return filepath.Join(d.folder, strconv.Itoa(i)) }

func (d *database) direct(i int) string {
	return fmt.Sprintf("host=%s port=%d user=postgres dbname=postgres", d.folder, 5000+i)
}

// url has both hosts, and leaves it to the engine to find the primary.
func (d *database) url() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d,127.0.0.1:%d/postgres?sslmode=disable", d.relays[0].Port, d.relays[1].Port)
}

func (d *database) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(d.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = d.folder, &syscall.SysProcAttr{Credential: d.as}
	return cmd
}

func (d *database) run(program string, args ...string) {
	if out, err := d.command(program, args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(d.folder, "log"))
		d.t.Fatalf("%s %v: %v\n%s\n%s", program, args, err, out, log[max(len(log)-2000, 0):])
	}
}

func (d *database) start(i int) {
	d.run("pg_ctl", "start", "-w", "-D", d.data(i), "-l", filepath.Join(d.folder, "log"), "-o", fmt.Sprintf("-k %s -p %d", d.folder, 5000+i))
}

func (d *database) crash() { d.run("pg_ctl", "stop", "-m", "immediate", "-D", d.data(d.primary)) }

func (d *database) exec(statement string) {
	conn := must(pgx.Connect(d.t.Context(), d.direct(d.primary)))
	defer conn.Close(d.t.Context())
	must(conn.Exec(d.t.Context(), statement))
}

func (d *database) restart() {
	d.crash()
	d.start(d.primary)
}

// failOver promotes the standby, and makes the old primary the new standby.
func (d *database) failOver() {
	old := d.primary
	d.crash()
	d.primary = 1 - old
	d.run("pg_ctl", "promote", "-w", "-D", d.data(d.primary))
	d.exec("CHECKPOINT")
	d.run("pg_rewind", "--no-sync", "-R", "-D", d.data(old), "--source-server", d.direct(d.primary))
	d.start(old)
}

// Every commit writes history, so this refuses them all with a full disk's error.
const installRefusal = `
	CREATE TABLE disk_full ();
	CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF EXISTS (SELECT FROM public.disk_full) THEN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER refuse BEFORE INSERT ON wfmc.history EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse BEFORE UPDATE OR DELETE ON wfmc.notification EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse BEFORE UPDATE ON wfmc.wait EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse BEFORE INSERT ON wfmc.node EXECUTE FUNCTION refuse();
	CREATE TRIGGER refuse BEFORE INSERT ON wfmc.message EXECUTE FUNCTION refuse()`
