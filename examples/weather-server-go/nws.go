package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

var (
	apiBase    = strings.TrimRight(cmp.Or(os.Getenv("NWS_API_BASE"), "https://api.weather.gov"), "/")
	httpClient = &http.Client{Timeout: 10 * time.Second}
)

type nwsAlerts struct {
	Features []struct {
		Properties struct {
			Event, AreaDesc, Severity string
			Description, Instruction  *string
		}
	}
}

type nwsPoint struct {
	Properties struct{ Forecast string }
}

type nwsForecast struct {
	Properties struct {
		Periods []struct {
			Name, TemperatureUnit, DetailedForecast string
			Temperature                             *float64
			WindSpeed, WindDirection                *string
			ProbabilityOfPrecipitation              struct{ Value *float64 }
		}
	}
}

// fetch decodes the National Weather Service's answer at url into document.
func fetch(ctx context.Context, url string, document any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "mcp-weather-example/1.0.0") // The service refuses anonymous requests.
	req.Header.Set("Accept", "application/geo+json")
	resp, err := httpClient.Do(req)
	if err != nil {
		return fmt.Errorf("could not reach the weather service: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the weather service answered HTTP %s for %s", resp.Status, url)
	}
	if err := json.NewDecoder(resp.Body).Decode(document); err != nil {
		return fmt.Errorf("the weather service's answer for %s is not the expected JSON: %w", url, err)
	}
	return nil
}
