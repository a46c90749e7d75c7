package catalog

import (
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

const maxFolderName = 64

// warehouseLocation spells a warehouse so that every engine opens it as it stands.
func warehouseLocation(warehouse string) (string, error) {
	switch name, rest, isURL := strings.Cut(warehouse, "://"); {
	case warehouse == "":
		return "", fault.New(fault.Usage, "there is no warehouse to create the table in").WithHint("set --warehouse to a folder or %s", scheme.Remote())
	case scheme.IsRemote(warehouse) && strings.Trim(rest, "/") != "":
		return strings.TrimRight(scheme.Canonical(warehouse), "/"), nil
	case name == "file" && strings.HasPrefix(rest, "/"):
		return localLocation(rest), nil
	case isURL:
		return "", fault.New(fault.Usage, "--warehouse is not a folder or %s", scheme.Remote())
	}
	path, err := filepath.Abs(warehouse)
	if err != nil {
		return "", fault.New(fault.Usage, "--warehouse: %w", err)
	}
	return localLocation(filepath.ToSlash(path)), nil
}

// localLocation is a file URL, unless the path has characters that some engines would decode or cut at in a URL.
func localLocation(path string) string {
	path = strings.TrimRight(path, "/")
	if strings.ContainsFunc(path, func(r rune) bool { return !isPlain(r) && !strings.ContainsRune("/.:=", r) }) {
		return path
	}
	return "file:///" + strings.TrimPrefix(path, "/")
}

func isPlain(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '-'
}

// tableFolder ends in a part of the table's UUID. So no two tables ever share a folder, in which one's files would be
// the other's orphans: not racing creators, nor a table and one that takes its name after it is dropped or renamed.
func tableFolder(table, uuid string) string {
	return folderName(table) + "-" + uuid[len(uuid)-12:]
}

func folderName(name string) string {
	plain := strings.Map(func(r rune) rune {
		if isPlain(r) {
			return r
		}
		return '_'
	}, name)
	// Hadoop hides a name that starts with an underscore.
	if plain = strings.TrimLeft(plain, "_-"); plain == "" {
		return "x"
	}
	return plain[:min(len(plain), maxFolderName)]
}
