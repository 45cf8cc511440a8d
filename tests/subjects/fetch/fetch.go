// Prints one line for each URL: its body, or `error`.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

func get(url string) ([]byte, error) {
	client := http.DefaultClient
	if os.Getenv("OWN_TRANSPORT") != "" {
		client = &http.Client{Transport: &http.Transport{}}
	}
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}

func main() {
	for _, url := range os.Args[1:] {
		body, err := get(url)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			body = []byte("error")
		}
		fmt.Println(string(body))
	}
}
