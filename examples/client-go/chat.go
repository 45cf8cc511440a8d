package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxRounds   = 10
	toolTimeout = time.Minute
)

type chat struct {
	session  *mcp.ClientSession
	tools    []toolDefinition
	messages []message // The conversation so far.
}

func newChat(session *mcp.ClientSession, tools []*mcp.Tool) *chat {
	c := &chat{session: session, tools: []toolDefinition{}}
	for _, tool := range tools {
		c.tools = append(c.tools, toolDefinition{tool.Name, tool.Description, tool.InputSchema})
	}
	return c
}

func (c *chat) run(ctx context.Context) error {
	fmt.Println("Type a query, or quit.")
	lines := bufio.NewScanner(os.Stdin)
	for fmt.Print("> "); lines.Scan(); fmt.Print("> ") {
		query := strings.TrimSpace(lines.Text())
		if strings.EqualFold(query, "quit") {
			break
		}
		if query == "" {
			continue
		}
		if err := c.answer(ctx, query); err != nil {
			return err
		}
	}
	return lines.Err()
}

// answer asks Claude, and runs the tools that it picks until it needs no more.
func (c *chat) answer(ctx context.Context, query string) error {
	start := len(c.messages)
	c.messages = append(c.messages, message{"user", query})
	for range maxRounds {
		reply, err := askClaude(ctx, c.messages, c.tools)
		if err != nil {
			return fmt.Errorf("asking Claude: %w", err)
		}
		var blocks []block
		if err := json.Unmarshal(reply.Content, &blocks); err != nil {
			return fmt.Errorf("reading Claude's reply: %w", err)
		}
		var said string
		var results []toolResult
		for _, block := range blocks {
			switch {
			case block.Type == "text":
				fmt.Println(block.Text)
				said += block.Text
			// In a reply that was cut short, a call may be incomplete.
			case block.Type == "tool_use" && reply.StopReason == "tool_use":
				fmt.Printf("[Calling %s with %s]\n", block.Name, block.Input)
				text, isError := c.callTool(ctx, block.Name, block.Input)
				if strings.TrimSpace(text) == "" {
					text = "(no text)" // The Messages API refuses an error with no content.
				}
				results = append(results, toolResult{"tool_result", block.ID, text, isError})
			}
		}
		if len(results) == 0 {
			if reply.StopReason != "end_turn" {
				fmt.Printf("[Claude stopped early: %s]\n", reply.StopReason)
			}
			if reply.StopReason == "refusal" {
				c.messages = c.messages[:start] // Or it would be refused again.
			} else if strings.TrimSpace(said) != "" {
				c.messages = append(c.messages, message{"assistant", said})
			}
			return nil
		}
		c.messages = append(c.messages, message{"assistant", reply.Content}, message{"user", results})
	}
	fmt.Printf("[Stopped after %d rounds of tool calls]\n", maxRounds)
	return nil
}

// callTool reports failures as text too, so that Claude can correct its call.
func (c *chat) callTool(ctx context.Context, name string, arguments json.RawMessage) (text string, isError bool) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return err.Error(), true
	}
	if result.StructuredContent != nil && !result.IsError {
		structured, err := json.Marshal(result.StructuredContent)
		if err != nil {
			return err.Error(), true
		}
		return string(structured), false
	}
	var texts []string
	for _, content := range result.Content {
		if content, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, content.Text)
		}
	}
	return strings.Join(texts, "\n"), result.IsError
}
