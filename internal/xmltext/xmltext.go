// Package xmltext turns the bytes of an XML file into a decoder, in the encoding
// that the file declares. It fetches nothing.
package xmltext

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewDecoder returns a decoder whose line numbers are right for any line ends.
func NewDecoder(content []byte) (*xml.Decoder, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("unreadable text: %w", err)
	}
	// XML takes a lone CR as a line end, but the decoder counts only LF.
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
		// Only a byte order mark can come before the declaration. It has
		// settled the encoding, as it must have if UTF-16 was read this far.
		if content[0] >= 0x80 || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return in, nil
		}
		return charset.NewReaderLabel(label, in)
	}
	return decoder, nil
}
