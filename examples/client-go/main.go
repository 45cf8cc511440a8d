// A command-line chat in which Claude uses the tools of an MCP server.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/joho/godotenv"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const startTimeout = 20 * time.Second

// serverVariables is all that the server gets of our environment, which holds secrets.
var serverVariables = []string{
	"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER",
	"APPDATA", "SYSTEMROOT", "TEMP", "USERPROFILE", // For Windows.
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: client-go COMMAND [ARG...]")
	}
	if err := loadDotEnv(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading .env: %w", err)
	}

	startCtx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := mcp.NewClient(&mcp.Implementation{Name: "client-go", Version: "1.0.0"}, nil)
	session, err := client.Connect(startCtx, &mcp.CommandTransport{Command: serverCommand(args)}, nil)
	if err != nil {
		return fmt.Errorf("connecting to the server: %w", err)
	}
	defer session.Close()

	var tools []*mcp.Tool
	var names []string
	for tool, err := range session.Tools(startCtx, nil) { // Follows every page.
		if err != nil {
			return fmt.Errorf("listing tools: %w", err)
		}
		tools, names = append(tools, tool), append(names, tool.Name)
	}
	fmt.Println("Tools:", strings.Join(names, ", "))

	if os.Getenv("ANTHROPIC_API_KEY") == "" {
		fmt.Println("ANTHROPIC_API_KEY is not set. Set it, or put it in .env, to chat.")
		return nil
	}
	return newChat(session, tools).run(ctx)
}

// loadDotEnv is godotenv.Load, but accepts the byte order mark that Windows editors write.
func loadDotEnv() error {
	text, err := os.ReadFile(".env")
	if err != nil {
		return err
	}
	settings, err := godotenv.Unmarshal(strings.TrimPrefix(string(text), "\uFEFF"))
	if err != nil {
		return errors.New("expected lines of NAME=value") // The parser's message would quote the key.
	}
	for name, value := range settings {
		if _, isSet := os.LookupEnv(name); !isSet {
			os.Setenv(name, value)
		}
	}
	return nil
}

func serverCommand(args []string) *exec.Cmd {
	interpreters := map[string]string{".py": "python3", ".js": "node"}
	if interpreter, ok := interpreters[strings.ToLower(filepath.Ext(args[0]))]; ok && len(args) == 1 {
		args = []string{interpreter, args[0]}
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{} // A nil slice would pass on everything.
	for _, name := range serverVariables {
		if value, isSet := os.LookupEnv(name); isSet {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Stderr = os.Stderr
	return cmd
}
