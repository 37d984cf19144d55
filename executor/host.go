package executor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
)

// grace is how long a block has to heed a cancellation before its host is killed.
const grace = 300 * time.Millisecond

var errDisplaced = errors.New("the executor was ended to stop another step")

// host is one interpreter. It reads jobs from file descriptor 3 and answers on 4,
// a line of JSON each, so that nothing a block prints can get in between.
type host struct {
	logger *slog.Logger
	cache  *lru.Cache[cacheKey, data.Values]
	// outbox is written by a goroutine of its own, since a busy host reads nothing.
	outbox chan []byte
	// stop ends the host with all that it has started.
	stop func()

	// ctx ends, with the cause, as soon as the host takes no more jobs, and gone is
	// closed when it has exited.
	ctx  context.Context
	end  context.CancelCauseFunc
	gone chan struct{}

	mu     sync.Mutex
	serial int
	jobs   map[int]*job
	// printed is the end of its output, which tells why it crashed.
	printed []byte
}

type job struct {
	work  *activity.Work
	ended chan report
}

// report is a line from the host: a log line, progress, or a job's end.
type report struct {
	Job      int               `json:"job"`
	Log      *string           `json:"log"`
	Progress *float64          `json:"progress"`
	Outputs  json.RawMessage   `json:"outputs"`
	Live     bool              `json:"live"`
	Failure  *activity.Failure `json:"failure"`
}

func startHost(p *pool) (*host, error) {
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Dir, cmd.Env = p.folder, p.env
	var ends [6]*os.File
	var err error
	for i := 0; i < len(ends) && err == nil; i += 2 {
		ends[i], ends[i+1], err = os.Pipe()
	}
	theirJobs, jobs, reports, theirReports, output, theirOutput := ends[0], ends[1], ends[2], ends[3], ends[4], ends[5]
	defer closeAll(theirJobs, theirReports, theirOutput)
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{theirJobs, theirReports}, theirOutput, theirOutput
	h := &host{logger: p.logger, outbox: make(chan []byte, 1024), gone: make(chan struct{}), jobs: map[int]*job{}}
	if err == nil {
		h.stop, err = startGuarded(cmd)
	}
	if err != nil {
		closeAll(jobs, reports, output)
		return nil, fmt.Errorf("starting %s: %w", p.command[0], err)
	}
	h.cache, _ = lru.New[cacheKey, data.Values](1024) // fails only for a size below one
	h.ctx, h.end = context.WithCancelCause(context.Background())

	var readers sync.WaitGroup
	readers.Go(func() { h.readReports(reports) })
	readers.Go(func() { h.readOutput(output) })
	go h.writeJobs(jobs)
	go func() {
		_ = cmd.Wait() // the state says it all
		h.stop()
		// A program that has left the group may still hold the pipes.
		deadline := time.Now().Add(grace)
		_, _ = reports.SetReadDeadline(deadline), output.SetReadDeadline(deadline)
		readers.Wait()
		h.end(fmt.Errorf("the executor ended (%s)\n%s", cmd.ProcessState, h.printed))
		closeAll(jobs, reports, output)
		close(h.gone)
	}()
	return h, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func (h *host) ended() bool { return h.ctx.Err() != nil }

func (h *host) kill(cause error) {
	h.end(cause)
	h.stop()
}

func (h *host) writeJobs(to io.Writer) {
	out := bufio.NewWriterSize(to, 64<<10)
	for {
		select {
		case line := <-h.outbox:
			// If this fails, the host has ended, and its jobs are told so.
			if _, _ = out.Write(line); len(h.outbox) == 0 {
				_ = out.Flush()
			}
		case <-h.ctx.Done():
			return
		}
	}
}

func (h *host) readReports(from io.Reader) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, 8*data.MaxSize)
	for lines.Scan() {
		var r report
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			h.logger.Warn("a block wrote to the executor's own file descriptor", "error", err)
			continue
		}
		h.mu.Lock()
		j := h.jobs[r.Job]
		if r.Log == nil && r.Progress == nil {
			delete(h.jobs, r.Job)
		}
		h.mu.Unlock()
		switch {
		case j == nil:
		case r.Log != nil:
			h.logger.Info("block log", "application", j.work.Application, "activity", j.work.ActivityID, "text", *r.Log)
		case r.Progress != nil:
			h.logger.Info("block progress", "application", j.work.Application, "activity", j.work.ActivityID, "percent", *r.Progress)
		default:
			j.ended <- r
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		h.kill(errors.New("the executor sent a line that is too long"))
	}
}

func (h *host) readOutput(from io.Reader) {
	for in := bufio.NewReaderSize(from, 16<<10); ; {
		line, _, err := in.ReadLine()
		if err != nil {
			return
		}
		h.logger.Info("block output", "text", string(line))
		h.printed = append(append(h.printed, line...), '\n')
		h.printed = h.printed[max(len(h.printed)-2000, 0):]
	}
}

// call runs one job. When ctx ends, it returns only once the code has stopped.
func (h *host) call(ctx context.Context, b *block, work activity.Work) (report, error) {
	j := &job{work: &work, ended: make(chan report, 1)}
	h.mu.Lock()
	h.serial++
	serial := h.serial
	h.jobs[serial] = j
	h.mu.Unlock()

	line, err := json.Marshal(struct {
		Job      int    `json:"job"`
		File     string `json:"file"`
		Function string `json:"function"`
		// Owner is the root process, which alone may use the job's live objects.
		Owner          string `json:"owner"`
		IdempotencyKey string `json:"idempotency_key"`
		activity.Work
	}{serial, b.file, b.function, ids.Root(work.ProcessID).String(), work.IdempotencyKey(), work})
	if err != nil {
		return report{}, err
	}
	outbox, message, done := h.outbox, append(line, '\n'), ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case outbox <- message:
			outbox = nil
		case r := <-j.ended:
			return r, ctx.Err()
		case <-done:
			outbox, message, done, overdue = h.outbox, []byte(`{"cancel":`+strconv.Itoa(serial)+"}\n"), nil, time.After(grace)
		case <-overdue:
			h.logger.Warn("a block did not stop when told to, so its executor is restarted", "application", b.name)
			h.kill(errDisplaced)
		case <-h.gone:
			if len(j.ended) > 0 {
				return <-j.ended, ctx.Err()
			}
			return report{}, context.Cause(h.ctx)
		}
	}
}
