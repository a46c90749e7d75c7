package files

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func xzWith(config xz.WriterConfig, content string) string {
	var out bytes.Buffer
	w := testkit.Must(config.NewWriter(&out))
	testkit.Must(w.Write([]byte(content)))
	check(w.Close())
	return out.String()
}

func xzOf(content string) string { return xzWith(xz.WriterConfig{DictCap: 1 << 16}, content) }

// Go has no writer for bzip2. These are what `bzip2` makes of "n\n1\n", "2\n" and nothing.
const (
	bzipStart = "BZh91AY\x26SY\xfa\x11\x8f\xff\x00\x00\x01\xc9\x00\x00\x10\x20\x00\x00\x01\x20\x000\xcc\x0cz\x82qw\x24S\x85\x09\x0f\xa1\x18\xff\xf0"
	bzipMore  = "BZh91AY\x26SY@\xc2\x7en\x00\x00\x00\xc8\x00\x00\x10\x10\x00\x20\x00\x21\x00\x82\xb1w\x24S\x85\x09\x04\x0c\x27\xe6\xe0"
	bzipEmpty = "BZh9\x17rE8P\x90\x00\x00\x00\x00"
)

func TestBzip2AndXZ(t *testing.T) {
	inFolder(t)
	l := &loader{t: t}
	for _, stored := range []string{
		bzipStart + bzipEmpty + bzipMore, xzOf("n\n1\n2\n"), xzOf("n\n") + "\x00\x00\x00\x00" + xzOf("") + xzOf("1\n2\n") + "\x00\x00\x00\x00",
		xzWith(xz.WriterConfig{BlockSize: 2, NoCheckSum: true}, "n\n1\n2\n"),
	} {
		write("data", stored)
		l.expect("1; 2", "data")
		l.Stdin = strings.NewReader(stored)
		l.expect("1; 2", "-")
	}
	write("a", xzOf(parquetOf(t, "n long", "1")), "b", bzipEmpty, "c", "BZh9,something\n1,2\n")
	l.expect("1", "a", "b")
	l.expect("1 2", "c")
}

func TestNoPartOfABzip2OrXZFilePassesForTheWhole(t *testing.T) {
	inFolder(t)
	l := &loader{t: t}
	for first, second := range map[string]string{bzipStart: bzipMore, xzWith(xz.WriterConfig{DictCap: 1 << 16, BlockSize: 4}, "n\n1\n2\n3\n"): xzOf("4\n")} {
		whole := first + second
		for cut := 10; cut < len(whole); cut++ {
			if write("data", whole[:cut]); cut != len(first) {
				l.refuse(fault.BadInput, "stream is", "data")
			}
		}
		write("data", whole+"more, that is not compressed")
		l.refuse(fault.BadInput, "damaged", "data")
	}
}

func TestAnXZDictionaryMustFitInMemory(t *testing.T) {
	large := xzWith(xz.WriterConfig{DictCap: 12 << 20}, "1\n")
	for _, stored := range []string{large, xzOf("n\n") + large} {
		read := func(memory int64) error {
			content, release := (&file{listing: &listing{memory: memory}}).decompress(xzipped, strings.NewReader(stored))
			defer release()
			_, err := io.ReadAll(content)
			return err
		}
		if err := read(95 << 20); !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "--memory 512MiB") {
			t.Errorf("with too little memory: %v", err)
		}
		check(read(96 << 20))
	}
}
