package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxRounds   = 10
	maxTokens   = 4096
	toolTimeout = time.Minute
)

type chat struct {
	claude  anthropic.Client
	session *mcp.ClientSession
	tools   []anthropic.ToolUnionParam
}

func newChat(session *mcp.ClientSession, tools []*mcp.Tool) *chat {
	c := &chat{claude: anthropic.NewClient(), session: session}
	for _, tool := range tools {
		c.tools = append(c.tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name:        tool.Name,
			Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.InputSchema),
		}})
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
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(query))}
	for range maxRounds {
		reply, err := c.claude.Messages.New(ctx, anthropic.MessageNewParams{
			Model:     cmp.Or(anthropic.Model(os.Getenv("ANTHROPIC_MODEL")), anthropic.ModelClaudeSonnet5_5),
			MaxTokens: maxTokens,
			Messages:  messages,
			Tools:     c.tools,
		})
		if err != nil {
			return fmt.Errorf("asking Claude: %w", err)
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			switch block := block.AsAny().(type) {
			case anthropic.TextBlock:
				fmt.Println(block.Text)
			case anthropic.ToolUseBlock:
				fmt.Printf("[Calling %s with %s]\n", block.Name, block.Input)
				text, isError := c.callTool(ctx, block.Name, block.Input)
				results = append(results, anthropic.NewToolResultBlock(block.ID, text, isError))
			}
		}
		if len(results) == 0 {
			return nil
		}
		messages = append(messages, reply.ToParam(), anthropic.NewUserMessage(results...))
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
	// The Messages API refuses an empty text block.
	return cmp.Or(strings.Join(texts, "\n"), "(no text)"), result.IsError
}
