package audit

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/ids"
)

// Index lists rows of history in feed order, each with the tags by which a query
// finds it. Thousands of rows share one stored Index, which so costs a step a
// few bytes where a database index on each field would cost a write apiece.
type Index struct {
	Entries []IndexEntry
	// First and Last bound the rows' times.
	First, Last time.Time
}

// IndexEntry is one row of history.
type IndexEntry struct {
	Root    uuid.UUID
	Version int64
	// Tags is empty once the row is purged.
	Tags Tags
}

// Tags is a set of hashes of four bytes, one for each definition, requester,
// activity, actor, type and state in a row. A clash only costs a wasted read.
type Tags string

const tagSize = 4

// tag is 32-bit FNV-1a. It is stored, so it must not change.
func tag(field byte, value string) int32 {
	const prime = 16777619
	h := (2166136261 ^ uint32(field)) * prime
	for i := range len(value) {
		h = (h ^ uint32(value[i])) * prime
	}
	return int32(h)
}

type tagList []int32

func (l tagList) with(field byte, value string) tagList {
	if value == "" {
		return l
	}
	return append(l, tag(field, value))
}

// TagsOf returns the tags of one row's events.
func TagsOf(definition, requester string, events []Event) Tags {
	list := make(tagList, 0, 32).with('d', definition).with('r', requester)
	last := &Event{}
	for i := range events {
		e := &events[i]
		if e.Type != last.Type || e.Actor != last.Actor {
			list = list.with('t', string(e.Type)).with('u', e.Actor)
		}
		if e.Activity != last.Activity {
			list = list.with('a', e.Activity)
		}
		list, last = list.with('s', string(e.NewState)), e
	}
	slices.Sort(list)
	set := make([]byte, 0, 32*tagSize)
	for _, t := range slices.Compact(list) {
		set = binary.BigEndian.AppendUint32(set, uint32(t))
	}
	return Tags(set)
}

func (t Tags) list() (list []int32) {
	for ; len(t) >= tagSize; t = t[tagSize:] {
		list = append(list, int32(binary.BigEndian.Uint32([]byte(t[:tagSize]))))
	}
	return list
}

// Tags returns what a row must have to match: all of the first, and unless the
// second is empty one of those.
func (m *Matcher) Tags() (all, oneOf []int32) {
	all = tagList{}.with('d', m.Definition).with('r', m.Requester).with('a', m.Activity).with('u', m.Actor).with('t', string(m.Type))
	for _, state := range m.states {
		oneOf = append(oneOf, tag('s', string(state)))
	}
	return all, oneOf
}

// Candidates returns the places of the entries whose rows may have a match.
func (x *Index) Candidates(m *Matcher) (places []int) {
	all, oneOf := m.Tags()
	verdicts := map[Tags]bool{"": false}
	for i, entry := range x.Entries {
		if m.ProcessID != uuid.Nil && entry.Root != ids.Root(m.ProcessID) {
			continue
		}
		fits, known := verdicts[entry.Tags]
		if !known {
			list := entry.Tags.list()
			has := func(t int32) bool { return slices.Contains(list, t) }
			fits = !slices.ContainsFunc(all, func(t int32) bool { return !has(t) }) && (oneOf == nil || slices.ContainsFunc(oneOf, has))
			verdicts[entry.Tags] = fits
		}
		if fits {
			places = append(places, i)
		}
	}
	return places
}

// Add appends entries whose times lie between first and last.
func (x *Index) Add(first, last time.Time, entries ...IndexEntry) {
	if len(x.Entries) == 0 || first.Before(x.First) {
		x.First = first
	}
	if last.After(x.Last) {
		x.Last = last
	}
	x.Entries = append(x.Entries, entries...)
}

// rootSize leaves out the last bytes of a root's id, which are zero.
const rootSize = 12

// Encode returns the stored form and the distinct sets of tags. For each entry
// the form has the root, the version, and the number of its set; a set that has
// not come before follows, with its length.
func (x *Index) Encode() (body []byte, sets []Tags) {
	numbers := map[Tags]uint64{}
	body = make([]byte, 0, 16*len(x.Entries)+64)
	for _, entry := range x.Entries {
		number, known := numbers[entry.Tags]
		if !known {
			number = uint64(len(sets))
			numbers[entry.Tags], sets = number, append(sets, entry.Tags)
		}
		body = append(body, entry.Root[:rootSize]...)
		body = binary.AppendUvarint(binary.AppendUvarint(body, uint64(entry.Version)), number)
		if !known {
			body = append(binary.AppendUvarint(body, uint64(len(entry.Tags))), entry.Tags...)
		}
	}
	return body, sets
}

// Union returns every tag of the sets once.
func Union(sets []Tags) []int32 {
	all := []int32{}
	for _, set := range sets {
		all = append(all, set.list()...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

var errIndex = errors.New("the index of history is damaged")

// DecodeEntries is the inverse of [Index.Encode].
func DecodeEntries(body []byte) (entries []IndexEntry, err error) {
	var sets []Tags
	number := func() uint64 {
		n, size := binary.Uvarint(body)
		if size <= 0 {
			size, err = len(body), errIndex
		}
		body = body[size:]
		return n
	}
	entries = make([]IndexEntry, 0, len(body)/(rootSize+2))
	for len(body) > 0 {
		var entry IndexEntry
		body = body[copy(entry.Root[:rootSize], body):]
		entry.Version = int64(number())
		set := number()
		if err == nil && set == uint64(len(sets)) {
			if size := number(); size <= uint64(len(body)) {
				sets, body = append(sets, Tags(body[:size])), body[size:]
			}
		}
		if err != nil || set >= uint64(len(sets)) {
			return nil, errIndex
		}
		entry.Tags = sets[set]
		entries = append(entries, entry)
	}
	return entries, nil
}
