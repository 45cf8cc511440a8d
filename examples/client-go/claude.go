package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	defaultModel = "claude-sonnet-5-6"
	maxTokens    = 4096
	replyTimeout = 10 * time.Minute
)

type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

type toolDefinition struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputSchema any    `json:"input_schema"`
}

type toolResult struct {
	Type      string `json:"type"`
	ToolUseID string `json:"tool_use_id"`
	Content   string `json:"content"`
	IsError   bool   `json:"is_error"`
}

// block is the part of a content block that the chat reads.
type block struct {
	Type, Text, ID, Name string
	Input                json.RawMessage
}

type reply struct {
	Content    json.RawMessage `json:"content"` // As it must be sent back.
	StopReason string          `json:"stop_reason"`
}

// askClaude returns Claude's next message.
func askClaude(ctx context.Context, messages []message, tools []toolDefinition) (*reply, error) {
	body, err := json.Marshal(map[string]any{
		"model":      cmp.Or(os.Getenv("ANTHROPIC_MODEL"), defaultModel),
		"max_tokens": maxTokens,
		"messages":   messages,
		"tools":      tools,
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	base := strings.TrimRight(cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("content-type", "application/json")
	request.Header.Set("x-api-key", os.Getenv("ANTHROPIC_API_KEY"))
	request.Header.Set("anthropic-version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("HTTP %s: %s", response.Status, text)
	}
	var next reply
	err = json.NewDecoder(response.Body).Decode(&next)
	return &next, err
}
