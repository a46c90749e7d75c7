//go:build linux

package crash

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// drive is a real folder, with a record of what was synced in it. It knows files by their inodes, so it needs to hear
// of syncs alone.
type drive struct {
	root string

	mu    sync.Mutex
	nodes map[uint64]*node
	// held keeps each known file open, so that no other gets its inode.
	held map[*node]*os.File
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (d *drive) nodeAt(path string) (*node, error) {
	if info, err := os.Stat(path); err == nil && d.nodes[inodeOf(info)] != nil {
		return d.nodes[inodeOf(info)], nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	n := &node{}
	return n, d.hold(n, file)
}

func (d *drive) hold(n *node, file *os.File) error {
	info, err := file.Stat()
	if err == nil {
		n.isFolder, d.nodes[inodeOf(info)], d.held[n] = info.IsDir(), n, file
	}
	return err
}

// refresh reads what a node holds now.
func (d *drive) refresh(n *node, path string) error {
	if !n.isFolder {
		info, err := d.held[n].Stat()
		if err != nil {
			return err
		}
		n.data = make([]byte, info.Size())
		if _, err := d.held[n].ReadAt(n.data, 0); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
	listed, err := os.ReadDir(path)
	n.entries = map[string]*node{}
	for _, entry := range listed {
		// SQLite builds its shared memory afresh after a crash.
		if strings.HasSuffix(entry.Name(), "-shm") {
			continue
		}
		child, err := d.nodeAt(filepath.Join(path, entry.Name()))
		if err == nil {
			n.entries[entry.Name()] = child
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// sync stands in for fsync.
func (d *drive) sync(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.nodeAt(path)
	if err == nil {
		err = d.refresh(n, path)
		n.syncedData, n.syncedEntries = n.data, n.entries
	}
	return err
}

func (d *drive) image() (*node, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	root, err := d.nodeAt(d.root)
	if err != nil {
		return nil, err
	}
	err = d.refreshAll(root, d.root)
	return root.clone(map[*node]*node{}), err
}

func (d *drive) refreshAll(n *node, path string) error {
	err := d.refresh(n, path)
	for name, child := range n.entries {
		err = errors.Join(err, d.refreshAll(child, filepath.Join(path, name)))
	}
	return err
}

// restore makes the folder what it was in an image, synced and unsynced alike. No client may be running.
func (d *drive) restore(image *node) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.release()
	if err := os.RemoveAll(d.root); err != nil {
		return err
	}
	return d.write(image.clone(map[*node]*node{}), d.root)
}

func (d *drive) write(n *node, path string) (err error) {
	if written := d.held[n]; written != nil && !n.isFolder {
		return os.Link(written.Name(), path)
	}
	if n.isFolder {
		err = os.Mkdir(path, 0o777)
	} else {
		err = os.WriteFile(path, n.data, 0o666)
	}
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	err = d.hold(n, file)
	for name, child := range n.entries {
		err = errors.Join(err, d.write(child, filepath.Join(path, name)))
	}
	return err
}

func (d *drive) release() {
	for _, file := range d.held {
		file.Close()
	}
	d.nodes, d.held = map[uint64]*node{}, map[*node]*os.File{}
}
