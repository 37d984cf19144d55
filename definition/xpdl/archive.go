package xpdl

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"

	"github.com/wfmc-go/engine/definition"
)

// unpack returns the XPDL within a Joget application (.jwa), and any other file
// as it is. It stops one byte past the size limit, whatever the archive claims.
func unpack(content []byte) ([]byte, error) {
	if !bytes.HasPrefix(content, []byte("PK\x03\x04")) || len(content) > definition.MaxFileSize {
		return content, nil
	}
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, fmt.Errorf("unreadable zip archive: %w", err)
	}
	file, err := archive.Open("package.xpdl")
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(file, definition.MaxFileSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the zip archive has no readable package.xpdl: %w", err)
	}
	return content, nil
}
