package main

import (
	"bufio"
	"encoding/json"
	"io"
	"log"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// skipMalformedLines passes on only JSON-RPC. Left to mcp.StdioTransport, one
// bad line would end the session.
func skipMalformedLines(input io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		lines := bufio.NewScanner(input)
		lines.Buffer(nil, mcp.DefaultMaxLineLength)
		for lines.Scan() {
			var line json.RawMessage
			err := json.Unmarshal(lines.Bytes(), &line)
			if err == nil && line[0] != '[' { // Revision 2025-03-26 allows batches.
				_, err = jsonrpc.DecodeMessage(line)
			}
			if err != nil {
				log.Printf("skipping a malformed line: %v", err)
			} else if _, err := writer.Write(append(line, '\n')); err != nil {
				return
			}
		}
		writer.CloseWithError(lines.Err())
	}()
	return reader
}
