package trust

import (
	"encoding/binary"
	"errors"
	"slices"
)

// This file writes the smallest useful SQLite database, as sqlite.org/fileformat2.html lays it
// out: a page for the schema, and a page for one table. A library would double the program.

const (
	pageBytes       = 4096
	fileHeaderBytes = 100
)

// A field is one value of a row. Its kind is what SQLite calls a serial type.
type field struct {
	kind  int
	bytes []byte
}

// blobField returns NULL for nil.
func blobField(bytes []byte) field {
	if bytes == nil {
		return field{}
	}
	return field{kind: 12 + 2*len(bytes), bytes: bytes}
}

func textField(s string) field { return field{kind: 13 + 2*len(s), bytes: []byte(s)} }

// sqliteFile returns a database with one table, whose rows have the ids 1, 2 and so on.
func sqliteFile(table, create string, rows ...[]field) ([]byte, error) {
	secondPage := field{kind: 1, bytes: []byte{2}}
	schema := []field{textField("table"), textField(table), textField(table), secondPage, textField(create)}

	file := make([]byte, 2*pageBytes)
	copy(file, "SQLite format 3\x00")
	binary.BigEndian.PutUint16(file[16:], pageBytes)
	copy(file[18:], []byte{1, 1, 0, 64, 32, 32}) // a rollback journal, and the only allowed fractions
	binary.BigEndian.PutUint32(file[44:], 4)     // the schema's format
	binary.BigEndian.PutUint32(file[56:], 1)     // UTF-8
	return file, errors.Join(
		fillLeaf(file[:pageBytes], fileHeaderBytes, schema),
		fillLeaf(file[pageBytes:], 0, rows...))
}

// fillLeaf writes a page's header at start, and its rows backwards from its end.
func fillLeaf(page []byte, start int, rows ...[]field) error {
	const tableLeaf = 13
	const headerBytes = 8
	pointers := start + headerBytes
	end := len(page)
	for i, row := range rows {
		payload := record(row)
		cell := slices.Concat(varint(len(payload)), varint(i+1), payload)
		end -= len(cell)
		if end < pointers+2*len(rows) {
			return errors.New("the rows do not fit in one page")
		}
		copy(page[end:], cell)
		binary.BigEndian.PutUint16(page[pointers+2*i:], uint16(end))
	}
	page[start] = tableLeaf
	binary.BigEndian.PutUint16(page[start+3:], uint16(len(rows)))
	binary.BigEndian.PutUint16(page[start+5:], uint16(end))
	return nil
}

// record encodes a row of at most 63 fields, whose header's size then fits in one byte.
func record(row []field) []byte {
	var kinds, values []byte
	for _, f := range row {
		kinds = append(kinds, varint(f.kind)...)
		values = append(values, f.bytes...)
	}
	return slices.Concat(varint(1+len(kinds)), kinds, values)
}

// varint puts the highest bits first, unlike [binary.AppendUvarint].
func varint(n int) []byte {
	encoded := []byte{byte(n & 0x7f)}
	for n >>= 7; n > 0; n >>= 7 {
		encoded = slices.Insert(encoded, 0, byte(n)|0x80)
	}
	return encoded
}
