# What every session starts with.
set -euo pipefail
trap 'for job in $(jobs -p); do kill "$job" || true; done; wait' EXIT

# These would build or test the project again, so they only check that what they name exists.
make() { command make --dry-run -C "$ROOT" "$@" >/dev/null; }
go() {
	case "$1 $2" in
	"run ./cmd/loader") loader "${@:3}" ;;
	"test "*) for word; do [[ $word != ./* ]] || [ -d "$ROOT/${word%...}" ] || return; done ;;
	*) return 1 ;;
	esac
}

python() { "$PYTHON" -B "$@"; }

await_server() {
	until (: <"/dev/tcp/${LAKELOAD_LISTEN/://}") 2>/dev/null; do
		kill -0 $!
		sleep 0.05
	done
}

# upload FILE s3://BUCKET/KEY
upload() {
	curl -sS --fail --aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
		-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -T "$1" "$AWS_ENDPOINT_URL/${2#s3://}"
}

# has_rows TABLE N [FLAG...]
has_rows() {
	local count
	count=$(loader scan "$1" --format jsonl "${@:3}" | wc -l)
	((count == $2)) || { echo "$1 has $count rows, want $2" >&2 && false; }
}
