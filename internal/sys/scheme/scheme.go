// Package scheme has the one list of object stores, by the schemes of their addresses.
//
// It lies below staging, which implements them, because fault's rules for addresses need it too.
package scheme

import (
	"slices"
	"strings"
)

// Store is a kind of object store.
type Store struct {
	// Schemes all reach the same objects. The first is the canonical one.
	Schemes []string
	// NotInBucket has the characters that the part of an address before the key cannot have.
	NotInBucket string
	// Example and Credentials are for hints.
	Example, Credentials string
}

var stores = []*Store{
	{Schemes: []string{"s3", "s3a", "s3n"}, NotInBucket: ":@", Example: "s3://BUCKET/KEY", Credentials: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
}

// Storage returns every scheme that an address of a file may have.
func Storage() []string {
	all := []string{"file"}
	for _, store := range stores {
		all = append(all, store.Schemes...)
	}
	return all
}

// Remote lists the stores for a message, as in "a folder or s3://…".
func Remote() string {
	var starts []string
	for _, store := range stores {
		starts = append(starts, store.Schemes[0]+"://…")
	}
	return strings.Join(starts, " or ")
}

// StoreOf returns nil for an address that is not in an object store.
func StoreOf(address string) *Store {
	name, _, isURL := strings.Cut(address, "://")
	for _, store := range stores {
		if isURL && slices.Contains(store.Schemes, name) {
			return store
		}
	}
	return nil
}

// IsRemote reports whether an address is in an object store.
func IsRemote(address string) bool { return StoreOf(address) != nil }

// IsLocal reports whether an address is a path or a file:// URL.
func IsLocal(address string) bool {
	name, _, isURL := strings.Cut(address, "://")
	return !isURL || name == "file" || strings.ContainsAny(name, `/\`)
}

// Canonical gives an object one address under all the schemes of its store. Any other address stays as it is.
func Canonical(address string) string {
	if store := StoreOf(address); store != nil {
		return store.Schemes[0] + address[strings.Index(address, "://"):]
	}
	return address
}
