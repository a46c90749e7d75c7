package pyiceberg

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

//go:embed worker.py
var workerSource string

type request struct {
	Code    string  `json:"code"`
	Args    []any   `json:"args"`
	Catalog Catalog `json:"catalog"`
	Data    []byte  `json:"data"`
}

type reply struct {
	Printed string
	Result  []byte
	Error   string
}

// interpreter is the test binary's one Python process, which ends when its input closes: at the latest when we do.
var interpreter struct {
	sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

func startInterpreter(python string) error {
	command := exec.Command(python, "-W", "ignore", "-c", workerSource)
	// Neither the user's settings nor a test's own variables may reach PyIceberg.
	command.Dir = os.TempDir()
	command.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + os.DevNull, "PYTHONUTF8=1", "AWS_EC2_METADATA_DISABLED=true"}
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	interpreter.requests, interpreter.replies = json.NewEncoder(input), json.NewDecoder(output)
	return nil
}

func call(python string, r request) (answer reply, err error) {
	interpreter.Lock()
	defer interpreter.Unlock()
	if interpreter.requests == nil {
		if err := startInterpreter(python); err != nil {
			return answer, err
		}
	}
	if err = interpreter.requests.Encode(r); err == nil {
		err = interpreter.replies.Decode(&answer)
	}
	if err != nil {
		interpreter.requests = nil
		return answer, fmt.Errorf("the Python process ended: %w", err)
	}
	if answer.Error != "" {
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}
