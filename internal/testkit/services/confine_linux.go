package services

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// detach keeps a signal to our process group, such as that of Ctrl-C, from the command.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// confine makes the server die with this process, and drops root if the program refuses it.
func confine(command *exec.Cmd, p program) error {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: p.stopSignal.(syscall.Signal)}
	if !p.unprivileged || os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(account.Uid) // Always numbers on Linux.
	gid, _ := strconv.Atoi(account.Gid)
	command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(p.folder, uid, gid)
}
