//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// variables are what a job's commands may name.
type variables map[string]string

func (v variables) expand(text string) string {
	return os.Expand(text, func(name string) string { return v[name] })
}

func (v variables) split(command string) []string {
	words := strings.Fields(strings.Replace(command, "$peer", "$python "+sourceFolder+"/peers.py", 1))
	for i, word := range words {
		words[i] = v.expand(word)
	}
	return words
}

// result is what one contender's runs gave.
type result struct {
	wall, cpu        []time.Duration
	peakMemory, size int64
}

// runJob lets the contenders take turns, so that a slow minute of the machine slows them all.
func (b *bench) runJob(ctx context.Context, j job, shape string) ([]result, error) {
	vars, err := b.generate(ctx, j, shape)
	if err != nil || b.prepare {
		return nil, err
	}
	if j.kafka {
		stop, err := startBroker(ctx, vars)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	vars["out"] = filepath.Join(b.folder, "out")
	defer os.RemoveAll(vars["out"])
	rounds, runsPerRound := b.runs, 1
	if j.history > 0 {
		rounds, runsPerRound = 1, b.runs
	}
	vars["loads"] = strconv.Itoa(j.history + runsPerRound)
	results := make([]result, len(j.contenders))
	if j.trino {
		if err := b.warmUp(ctx, j, vars); err != nil {
			return nil, err
		}
	}
	for round := range rounds {
		if err := j.preload(vars["data"]); err != nil {
			return nil, err
		}
		for i, c := range j.contenders {
			if c.slow && round > 0 {
				continue
			}
			r := &results[i]
			err := b.measure(ctx, j, c, vars, runsPerRound, r)
			if err == nil && round == 0 && c.output != "" {
				r.size, err = b.check(ctx, j, c, vars)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s on %s, %s: %.3f s, %d MiB", j.name, shape, c.name, r.wall[len(r.wall)-1].Seconds(), r.peakMemory/mebibyte)
		}
	}
	return results, nil
}

// preload reads the job's input, so that the first contender does not fetch it from the disk for the others.
func (j job) preload(data string) error {
	files := j.files
	if len(files) == 0 || j.want == upserted {
		files = append([]string{"rows.parquet"}, files...)
	}
	for _, name := range files {
		err := filepath.WalkDir(filepath.Join(data, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = io.Copy(io.Discard, file)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// measure runs a contender on a new output.
func (b *bench) measure(ctx context.Context, j job, c contender, vars variables, timed int, r *result) error {
	vars["namespace"] = "bench_" + strings.ToLower(rand.Text())
	vars["warehouse"] = b.s3.URL + "/" + rand.Text()
	if err := cmp.Or(os.RemoveAll(vars["out"]), os.Mkdir(vars["out"], 0o755)); err != nil {
		return err
	}
	for _, command := range strings.FieldsFunc(c.before, func(r rune) bool { return r == '&' }) {
		if _, err := b.execute(ctx, vars.split(command)...); err != nil {
			return err
		}
	}
	// Otherwise the first to call fsync would pay for what the others left unwritten.
	syscall.Sync()
	for run := range j.history + timed {
		start := time.Now()
		done, err := b.execute(ctx, vars.split(c.command)...)
		var inTrino time.Duration
		if err == nil && j.trino {
			inTrino, err = b.trino.CPUTime(start)
		}
		if err != nil {
			return err
		}
		if run >= j.history {
			r.wall, r.cpu = append(r.wall, done.wall), append(r.cpu, done.UserTime()+done.SystemTime()+inTrino)
			r.peakMemory = max(r.peakMemory, done.peakMemory())
		}
	}
	return nil
}

// check returns the size of an output that has the wanted rows.
func (b *bench) check(ctx context.Context, j job, c contender, vars variables) (int64, error) {
	output := vars["out"]
	if j.trino {
		output = vars["namespace"] + ".t"
	}
	done, err := b.python(ctx, "check.py", c.output, output, vars["data"], vars.expand(cmp.Or(c.want, j.want, "from 'rows.parquet'")))
	if err != nil {
		return 0, err
	}
	// DuckDB may have drawn a progress bar first.
	words := strings.Fields(done.output)
	return strconv.ParseInt(words[len(words)-1], 10, 64)
}

type execution struct {
	*os.ProcessState
	wall   time.Duration
	output string
}

func (e execution) peakMemory() int64 {
	peak := e.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

func (b *bench) python(ctx context.Context, script string, args ...string) (execution, error) {
	return b.execute(ctx, append([]string{b.vars["python"], "-B", filepath.Join(sourceFolder, script)}, args...)...)
}

func (b *bench) execute(ctx context.Context, words ...string) (execution, error) {
	var output, messages bytes.Buffer
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env, command.Stdout, command.Stderr = b.env, &output, &messages
	start := time.Now()
	if err := command.Run(); err != nil {
		return execution{}, fmt.Errorf("%s: %w\n%s", filepath.Base(words[0]), err, &messages)
	}
	return execution{command.ProcessState, time.Since(start), output.String()}, nil
}
