package staging

import "github.com/lakeload/lakeload/internal/blob"

// AwaitParts returns when the uploads have no request under way, as those of a dead process have none.
// A part that arrives after an abort can bring its upload back.
func AwaitParts(uploads ...blob.Upload) {
	for _, upload := range uploads {
		if remote, ok := upload.(*s3Upload); ok {
			_ = remote.sending.Wait() // Commit reports the error.
		}
	}
}
