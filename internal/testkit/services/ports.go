package services

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// grpcOffset is how far above each of its ports SeaweedFS takes another.
const grpcOffset = 10_000

// reservations are never closed, so a port is given out once in the life of a process.
var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// candidatePort picks below the range that the kernel gives to outgoing connections and to listeners on port 0,
// so that none of them takes the port before its server does, or during a restart.
var candidatePort = func() int { return 10_000 + rand.IntN(grpcOffset) }

// freePort returns a port that no test, in this process or another, gets again. Nor does any get the one grpcOffset above it.
func freePort() int {
	for {
		if port := candidatePort(); reserve(port) && reserve(port+grpcOffset) {
			return port
		}
	}
}

// reserve uses the UDP port of the same number as a lock: it leaves the TCP port to the server, all processes see it,
// and it ends with its holder.
func reserve(port int) bool {
	address := loopback(port)
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	reservations.Lock()
	reservations.held = append(reservations.held, lock)
	reservations.Unlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

var errPortTaken = errors.New("its port is taken")

// onFreePorts calls start again if its server lost a port to a program that knows nothing of reservations.
func onFreePorts(start func() error) (err error) {
	for range 5 {
		if err = start(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// FreeAddress returns a HOST:PORT on loopback for a server that the test starts itself.
func FreeAddress() string { return loopback(freePort()) }
