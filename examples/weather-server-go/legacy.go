package main

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// wrapArraysForLegacyClients turns array output into {"result": [...]} for clients
// older than 2026-07-28, which reject any root but an object.
func wrapArraysForLegacyClients(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if err != nil {
			return nil, err
		}
		switch result := result.(type) {
		case *mcp.ListToolsResult:
			if isLegacy(req) {
				for i, tool := range result.Tools {
					result.Tools[i] = withObjectRoot(*tool)
				}
			}
		case *mcp.CallToolResult:
			output, _ := result.StructuredContent.(json.RawMessage)
			if isLegacy(req) && bytes.HasPrefix(output, []byte("[")) {
				result.StructuredContent = map[string]any{"result": output}
			}
		}
		return result, nil
	}
}

// From 2026-07-28, every request names its revision.
func isLegacy(req mcp.Request) bool {
	revision, _ := req.GetParams().GetMeta()[mcp.MetaKeyProtocolVersion].(string)
	return revision < "2026-07-28"
}

// withObjectRoot works on a copy, since the server keeps the original for later requests.
func withObjectRoot(tool mcp.Tool) *mcp.Tool {
	if schema, ok := tool.OutputSchema.(*jsonschema.Schema); ok && schema.Type == "array" {
		tool.OutputSchema = &jsonschema.Schema{
			Type:       "object",
			Properties: map[string]*jsonschema.Schema{"result": schema},
			Required:   []string{"result"},
		}
	}
	return &tool
}
