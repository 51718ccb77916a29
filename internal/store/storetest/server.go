//go:build unix

package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"magpie/internal/testenv"
)

// nobody is the user that the server runs as in place of root, which it refuses.
const nobody = 65534

// Server is a PostgreSQL of one test's own, on loopback, with default settings.
type Server struct {
	t                  testenv.T
	bin, dir, password string
	// reaper removes the server when alive is closed, as it is however this process ends.
	reaper *exec.Cmd
	alive  io.Closer
	// Address is its host and port.
	Address string
}

// StartServer installs PostgreSQL if need be, and starts it empty. Settings are lines for
// postgresql.conf. The caller closes it.
func StartServer(t testenv.T, settings ...string) *Server {
	t.Helper()
	port := testenv.FreePort(t)
	s := &Server{t: t, password: rand.Text(), Address: fmt.Sprint("127.0.0.1:", port)}
	var err error
	s.bin, err = filepath.EvalSymlinks(filepath.Join(testenv.Program(t, "postgres"), "server", "bin"))
	s.check(err)
	s.dir, err = os.MkdirTemp("", "magpie-postgres-")
	s.check(err)
	if os.Geteuid() == 0 {
		s.check(os.Chown(s.dir, nobody, nobody))
	}
	s.check(os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644)) // the folder is private
	s.reaper = s.command("/bin/sh", "-c", `trap "" INT TERM; read _; "$0" stop --mode=immediate; rm -rf "$1"`, filepath.Join(s.bin, "pg_ctl"), s.dir)
	s.alive, err = s.reaper.StdinPipe()
	s.check(err)
	s.check(s.reaper.Start())
	// A collation that is not the order of bytes, as on most servers.
	args := []string{"-U", "postgres", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US", "--no-sync"}
	for _, setting := range append(settings, "listen_addresses=127.0.0.1", fmt.Sprint("port=", port), "unix_socket_directories=") {
		args = append(args, "-c", setting)
	}
	s.run("initdb", args...)
	s.Start()
	s.Exec("postgres", "CREATE USER magpie PASSWORD '"+s.password+"'")
	return s
}

// Database makes a database, with or without pgvector, and returns the URL of its owner, who is no superuser.
func (s *Server) Database(pgvector bool) string {
	s.t.Helper()
	name := "db_" + strings.ToLower(rand.Text())
	if s.Exec("postgres", "CREATE DATABASE "+name+" OWNER magpie"); pgvector {
		s.Exec(name, "CREATE EXTENSION vector")
	}
	return s.URL("magpie", name)
}

// URL is the address of a database for the user magpie or the superuser postgres.
func (s *Server) URL(user, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s", user, s.password, s.Address, database)
}

// Exec runs a statement as the superuser.
func (s *Server) Exec(database, statement string) {
	s.t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL("postgres", database))
	s.check(err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	s.check(err)
}

// Start starts the server again, and waits until it answers.
func (s *Server) Start() { s.run("pg_ctl", "start", "--log=log") }

// Crash stops the server with no farewell and no checkpoint.
func (s *Server) Crash() { s.run("pg_ctl", "stop", "--mode=immediate") }

// Restart restarts the server as its owner would.
func (s *Server) Restart() { s.run("pg_ctl", "restart", "--log=log") }

// Close stops the server and deletes its data.
func (s *Server) Close() {
	s.check(s.alive.Close())
	s.check(s.reaper.Wait())
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, testenv.Environ(s.dir, "PGDATA="+filepath.Join(s.dir, "data"))
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	if out, err := s.command(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}
