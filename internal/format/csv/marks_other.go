//go:build !amd64 || purego

package csv

func findMarks(text []byte, base int32, wanted [4]byte, marks []int32) int {
	return findMarksByWords(text, base, wanted, marks)
}
