package files

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

const (
	uuidForm = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	// metadataSample is how many objects of a folder named metadata in an object store are looked at for a sign of Iceberg.
	metadataSample = 1000
)

var (
	// tableMetadata matches what engines write into an Iceberg table's metadata folder, and not a user's orders.metadata.json.
	tableMetadata = regexp.MustCompile(`^((v\d+|(v?\d+-)?` + uuidForm + `)(\.gz)?\.metadata\.json(\.gz)?|version-hint\.text|` +
		`snap-\d+-\d+-` + uuidForm + `\.avro|` + uuidForm + `-m\d+\.avro)$`)
	// Lakeload's files are known by their folder and name also where no table lies around them: before a table's first
	// commit, in --staging, or below write.data.path.
	stagingFolder = regexp.MustCompile(`^(` + uuidForm + `|lakeload-[a-z]+-[0-9a-f]{16})$`)
	stagedFile    = regexp.MustCompile(`^(slot-\d+-\d+-|[a-z0-9-]+-[0-9a-f]{16}-\d+[-.])`)
)

// lakes tells the files of lakes and of Iceberg tables from input. They are never read: among them are deleted and
// uncommitted rows, and copies of the very rows that are being loaded.
//
// Its addresses are resolved, and have slashes on every system.
type lakes struct {
	remote staging.Storage
	// places are this lake's databases, and the folders that it writes to.
	places []string
	// tables has, for each folder that was asked about, the table that it is or lies in, or "".
	tables map[string]string
}

func newLakes(remote staging.Storage, places []string) *lakes {
	l := &lakes{remote: remote, tables: map[string]string{}}
	for _, place := range places {
		if scheme.IsRemote(place) {
			l.places = append(l.places, strings.TrimRight(scheme.Canonical(place), "/"))
		} else if resolved, err := resolve(localPath(place)); err == nil {
			l.places = append(l.places, filepath.ToSlash(resolved))
		}
	}
	return l
}

// split returns an empty folder for a root or a bucket.
func split(address string) (folder, name string) {
	folder, name = path.Split(address)
	if strings.HasSuffix(folder, "://") && strings.Count(folder, "/") == 2 {
		return "", name
	}
	return strings.TrimSuffix(folder, "/"), name
}

// owns reports whether a file or a folder is a lake's or a table's, or lies in a table.
func (l *lakes) owns(ctx context.Context, address string, isFolder bool) (bool, error) {
	folder, name := split(address)
	switch {
	case !isFolder && l.ownsFile(folder, name):
		return true, nil
	case isFolder:
		folder = address
	}
	table, err := l.tableAround(ctx, folder)
	return table != "", err
}

// writesTo reports whether a folder is a lake's warehouse or staging folder. A source does not go down into one, but may
// start in one, since --warehouse can be a whole bucket.
func (l *lakes) writesTo(address string) bool {
	folder, name := split(address)
	return slices.Contains(l.places, address) || name == "warehouse" && hasHome(folder)
}

func (l *lakes) ownsFile(folder, name string) bool {
	database := name
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		database = strings.TrimSuffix(database, suffix)
	}
	if slices.ContainsFunc(l.places, func(place string) bool { in, named := split(place); return named == database && in == folder }) {
		return true
	}
	if name == "home" || database == "state.db" || database == "catalog.db" {
		return hasHome(folder) || name != "home" && isFile(folder+"/state.db") && isFile(folder+"/catalog.db")
	}
	_, parent := split(folder)
	return stagingFolder.MatchString(parent) && stagedFile.MatchString(name)
}

func isFile(address string) bool {
	info, err := os.Stat(address)
	return err == nil && info.Mode().IsRegular()
}

// hasHome looks for the file in which a lake's folder keeps its own path.
func hasHome(folder string) bool {
	if info, err := os.Stat(folder + "/home"); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return false
	}
	content, _ := os.ReadFile(folder + "/home")
	home, rest, ended := strings.Cut(string(content), "\n")
	return ended && rest == "" && filepath.IsAbs(home)
}

func (l *lakes) tableAround(ctx context.Context, folder string) (table string, err error) {
	table, known := l.tables[folder]
	if known || folder == "" {
		return table, nil
	}
	parent, _ := split(folder)
	if table, err = l.tableAround(ctx, parent); table == "" && err == nil {
		var found bool
		if found, err = l.isTable(ctx, folder); found {
			table = folder
		}
	}
	if err == nil {
		l.tables[folder] = table
	}
	return table, err
}

func (l *lakes) isTable(ctx context.Context, folder string) (found bool, err error) {
	if !scheme.IsRemote(folder) {
		// With the slash, a named pipe is refused and does not block the call.
		metadata, err := os.Open(folder + "/metadata/")
		if err != nil {
			return false, nil
		}
		defer metadata.Close()
		for err == nil && !found {
			var names []string
			names, err = metadata.Readdirnames(256)
			found = slices.ContainsFunc(names, tableMetadata.MatchString)
		}
		return found, nil
	}
	enough, seen := errors.New("enough"), 0
	err = l.remote.List(ctx, folder+"/metadata", func(info staging.Info) error {
		found = tableOf(info.Location) == folder
		if seen++; found || seen == metadataSample {
			return enough
		}
		return nil
	})
	// Credentials may reach only the source, or may not list at all.
	if errors.Is(err, enough) || errors.Is(err, fault.Denied) {
		return found, nil
	}
	return found, err
}

// tableOf returns the table whose metadata an object is, or "".
func tableOf(address string) string {
	folder, name := split(address)
	if table, isMetadata := strings.CutSuffix(folder, "/metadata"); isMetadata && tableMetadata.MatchString(name) {
		return table
	}
	return ""
}

// ownerOfListed returns the outermost part of an object's address that is a lake's or a table's, or "". The object lies
// below base, whose listing showed the tables.
func (l *lakes) ownerOfListed(address, base string, tables map[string]bool) (owner string) {
	folder, name := split(address)
	if l.ownsFile(folder, name) {
		owner = address
	}
	for ; len(folder) >= len(base); folder, _ = split(folder) {
		if tables[folder] || folder != base && slices.Contains(l.places, folder) {
			owner = folder
		}
	}
	return owner
}

// refuse stops a source that is itself a lake's or a table's.
func (l *lakes) refuse(ctx context.Context, name, address string, isFolder bool) error {
	owned, err := l.owns(ctx, filepath.ToSlash(address), isFolder)
	if owned {
		return errLakeFiles("this is", name)
	}
	return err
}

func errLakeFiles(subject, name string) error {
	return fault.New(fault.Unsupported, "%s a lake's or an Iceberg table's own storage, which may hold deleted and uncommitted rows", subject).At(name).
		WithHint("name other files; to copy a table, first export its rows with 'loader scan' or another engine")
}
