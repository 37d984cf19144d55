// Package ids owns the shape of process and activity ids.
//
// A root process has a time-ordered UUID whose last four bytes are zero. Its
// activities and synchronous sub-processes put their number there. So any id
// leads to its root without a look-up, and the kernel needs no id generator.
package ids

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// New returns the id for a root process created at the given time. Ids sort
// by the microsecond, so indexes grow at their end. Only 32 bits are random, so the
// store must still refuse a duplicate.
func New(now time.Time) uuid.UUID {
	id := Earliest(now)
	_, _ = rand.Read(id[6:12]) // never fails
	micros := uint16(now.Nanosecond() / 1000 % 1000)
	binary.BigEndian.PutUint16(id[6:], 0x7000|micros<<2|uint16(id[7]&3))
	id[8] = id[8]&0x3f | 0x80
	return id
}

// Earliest returns a bound below every id made at or after the given time.
func Earliest(t time.Time) uuid.UUID {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], uint64(max(t.UnixMilli(), 0))<<16)
	return id
}

// Member returns the id with the given number in the same tree as id.
func Member(id uuid.UUID, number uint32) uuid.UUID {
	binary.BigEndian.PutUint32(id[12:], number)
	return id
}

// Root returns the id of the root process that id belongs to.
func Root(id uuid.UUID) uuid.UUID { return Member(id, 0) }

// Number returns the place of id in its tree. The root's is zero.
func Number(id uuid.UUID) uint32 { return binary.BigEndian.Uint32(id[12:]) }
