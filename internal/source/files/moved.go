package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// timeBits are the part of a local file's stored stamp that depends only on its time of modification, which a move keeps.
// Lists that the first release wrote have a plain stamp.
const timeBits = 0xffffffff << 32

func (f *file) storedStamp() uint64 {
	if f.remote != nil {
		return f.stamp
	}
	return xxh3.HashString(f.version)&timeBits | f.stamp&^timeBits
}

func (f *file) hasStamp(r record) bool { return r.stamp == f.stamp || r.stamp == f.storedStamp() }

// moves finds the listed file that a new one is, under another name.
type moves map[[8]byte][]record

func movesAmong(loaded map[string]record, candidates []*file) moves {
	found := moves{}
	for _, f := range candidates {
		if _, listed := loaded[f.address]; !listed && f.remote == nil {
			found[f.record("").sum] = nil
		}
	}
	for _, r := range loaded {
		if same, wanted := found[r.sum]; wanted && !scheme.IsRemote(r.address) {
			if _, err := os.Lstat(r.address); errors.Is(err, fs.ErrNotExist) {
				found[r.sum] = append(same, r)
			}
		}
	}
	return found
}

// take reports whether a listed file that is gone had this one's rows. The content alone does not tell, since two
// deliveries may be alike.
func (m moves) take(f *file) bool {
	sum := f.record("").sum
	at := slices.IndexFunc(m[sum], func(r record) bool {
		sameTime := r.stamp == f.stamp || r.stamp&timeBits == f.storedStamp()&timeBits
		return sameTime && f.holds(r) && slices.Equal(valueFolders(r.address), valueFolders(f.address))
	})
	if at >= 0 {
		m[sum] = slices.Delete(m[sum], at, at+1)
	}
	return at >= 0
}

// valueFolders returns the folders of a path that may give its rows a column.
func valueFolders(address string) []string {
	folders := strings.Split(filepath.Dir(address), string(filepath.Separator))
	return slices.DeleteFunc(folders, func(name string) bool { return !strings.Contains(name, "=") })
}
