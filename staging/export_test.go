package staging

// AwaitParts returns when the uploads have no request under way, as those of a dead process have none.
// A part that arrives after an abort can bring its upload back.
func AwaitParts(uploads ...Upload) {
	for _, upload := range uploads {
		if remote, ok := upload.(*s3Upload); ok {
			_ = remote.sending.Wait() // Commit reports the error.
		}
	}
}
