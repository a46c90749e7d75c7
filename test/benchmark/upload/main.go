// Command upload starts a server, loads a file through its HTTP API and stops it.
// The benchmark counts the work of both sides, and the server's start.
//
// Usage: upload LOADER LAKE SCHEMA FILE
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: upload LOADER LAKE SCHEMA FILE")
	}
	server := exec.Command(os.Args[1], "serve", "--json", "--listen", "127.0.0.1:0", "--lake", os.Args[2])
	server.Stderr = os.Stderr
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
	var listening struct{ URL string }
	if err = json.NewDecoder(output).Decode(&listening); err == nil {
		err = load(listening.URL, os.Args[3], os.Args[4])
	}
	if err = errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()); err != nil {
		log.Fatal(err)
	}
}

func load(url, schema, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	options, err := json.Marshal(map[string]string{"table": "bench.t", "schema": schema})
	if err != nil {
		return err
	}
	stream, err := call(http.MethodPost, url+"/v1/streams", bytes.NewReader(options), int64(len(options)))
	if err == nil {
		_, err = call(http.MethodPut, url+stream+"/slots/0", file, info.Size())
	}
	if err == nil {
		_, err = call(http.MethodPost, url+stream+"/commit", http.NoBody, 0)
	}
	return err
}

func call(method, url string, body io.Reader, size int64) (location string, err error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return "", err
	}
	request.ContentLength = size
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode > http.StatusCreated {
		return "", fmt.Errorf("%s %s: %s", method, url, reply)
	}
	return response.Header.Get("Location"), err
}
