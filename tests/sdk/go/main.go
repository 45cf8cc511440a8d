// Test subjects on the official Go SDK. The first argument picks the role.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var identity = &mcp.Implementation{Name: "sdk-subject", Version: "1.0.0"}

type Query struct {
	City string `json:"city"`
}

type Weather struct {
	City string `json:"city"`
	Sky  string `json:"sky"`
}

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "broken-output":
		err = brokenOutput()
	case len(args) == 3 && args[0] == "http-server":
		err = httpServer(args[1], args[2])
	case len(args) == 2 && args[0] == "http-client":
		err = httpClient(args[1])
	default:
		err = errors.New("usage: broken-output | http-server PORT json|sse|stock | http-client URL")
	}
	if err != nil {
		log.Fatal(err)
	}
}

// brokenOutput promises an array, but its slice stays nil, which is encoded as null.
func brokenOutput() error {
	type Report struct {
		Alerts []string `json:"alerts"`
	}
	server := mcp.NewServer(identity, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "get_alerts",
		Description: "Get the alerts for a city.",
		OutputSchema: map[string]any{
			"type":       "object",
			"properties": map[string]any{"alerts": map[string]any{"type": "array", "items": map[string]any{"type": "string"}}},
			"required":   []string{"alerts"},
		},
	}, func(context.Context, *mcp.CallToolRequest, Query) (*mcp.CallToolResult, Report, error) {
		return nil, Report{}, nil
	})
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

// httpServer prints its URL once it listens, so PORT may be 0.
func httpServer(port, style string) error {
	server := mcp.NewServer(identity, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name:        "get_weather",
		Description: "Get the weather in a city.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
		InputSchema: map[string]any{
			"type":       "object",
			"properties": map[string]any{"city": map[string]any{"type": "string", "x-mcp-header": "City"}},
			"required":   []string{"city"},
		},
	}, func(_ context.Context, _ *mcp.CallToolRequest, in Query) (*mcp.CallToolResult, Weather, error) {
		return nil, Weather{City: in.City, Sky: "clear"}, nil
	})
	server.AddResource(&mcp.Resource{Name: "about", URI: "weather://about", MIMEType: "text/plain"},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "Synthetic weather."}}}, nil
		})
	server.AddPrompt(&mcp.Prompt{Name: "outlook", Description: "Ask about the weather."},
		func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			message := &mcp.PromptMessage{Role: "user", Content: &mcp.TextContent{Text: "Will it rain?"}}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{message}}, nil
		})

	// Only a stateless handler speaks both eras.
	var options *mcp.StreamableHTTPOptions
	if style != "stock" {
		options = &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: style == "json"}
	}
	http.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	return http.Serve(listener, nil)
}

func httpClient(url string) error {
	ctx := context.Background()
	session, err := mcp.NewClient(identity, nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: requiredStrings(tool)})
		if err != nil {
			return err
		}
		fmt.Printf("%s isError=%t\n", tool.Name, result.IsError)
	}
	return nil
}

func requiredStrings(tool *mcp.Tool) map[string]any {
	schema, _ := tool.InputSchema.(map[string]any)
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	arguments := map[string]any{}
	for _, key := range required {
		name, _ := key.(string)
		if property, _ := properties[name].(map[string]any); property["type"] == "string" {
			arguments[name] = "x"
		}
	}
	return arguments
}
