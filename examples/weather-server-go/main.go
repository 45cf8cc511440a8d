// An MCP server for US weather alerts and forecasts, on stdio.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxPeriods = 5

type AlertsInput struct {
	State string `json:"state" jsonschema:"Two-letter US state code, such as CA"`
}

type Alert struct {
	Event       string  `json:"event"`
	Area        string  `json:"area"`
	Severity    string  `json:"severity"`
	Description *string `json:"description"`
	Instruction *string `json:"instruction"`
}

type ForecastInput struct {
	Latitude  float64 `json:"latitude" jsonschema:"Latitude in degrees, such as 38.5816"`
	Longitude float64 `json:"longitude" jsonschema:"Longitude in degrees, such as -121.4944"`
}

type Forecast struct {
	Periods []Period `json:"periods"`
}

type Period struct {
	Name                string   `json:"name"`
	Temperature         *float64 `json:"temperature"`
	TemperatureUnit     string   `json:"temperature_unit"`
	WindSpeed           *string  `json:"wind_speed"`
	WindDirection       *string  `json:"wind_direction"`
	PrecipitationChance *float64 `json:"precipitation_chance"`
	Forecast            string   `json:"forecast"`
}

func getAlerts(ctx context.Context, _ *mcp.CallToolRequest, in AlertsInput) (*mcp.CallToolResult, []Alert, error) {
	var active nwsAlerts
	if err := fetch(ctx, apiBase+"/alerts/active/area/"+strings.ToUpper(in.State), &active); err != nil {
		return nil, nil, err
	}
	if active.Features == nil {
		return nil, nil, errors.New("the weather service's answer has no features")
	}
	alerts := []Alert{} // A nil slice would be sent as null.
	for _, feature := range active.Features {
		p := feature.Properties
		if p.Event == "" {
			return nil, nil, errors.New("the weather service sent an alert with no event")
		}
		alerts = append(alerts, Alert{
			Event:       p.Event,
			Area:        p.AreaDesc,
			Severity:    p.Severity,
			Description: p.Description,
			Instruction: p.Instruction,
		})
	}
	return nil, alerts, nil
}

func getForecast(ctx context.Context, _ *mcp.CallToolRequest, in ForecastInput) (*mcp.CallToolResult, *Forecast, error) {
	location := fmt.Sprintf("%.4f,%.4f", in.Latitude, in.Longitude)
	var point nwsPoint
	if err := fetch(ctx, apiBase+"/points/"+location, &point); err != nil {
		return nil, nil, err
	}
	if point.Properties.Forecast == "" {
		return nil, nil, fmt.Errorf("the weather service has no forecast for %s", location)
	}
	var outlook nwsForecast
	if err := fetch(ctx, point.Properties.Forecast, &outlook); err != nil {
		return nil, nil, err
	}
	periods := outlook.Properties.Periods
	if periods == nil {
		return nil, nil, errors.New("the weather service's forecast has no periods")
	}
	forecast := &Forecast{Periods: []Period{}}
	for _, p := range periods[:min(len(periods), maxPeriods)] {
		if p.TemperatureUnit == "" {
			return nil, nil, errors.New("the weather service sent an incomplete forecast period")
		}
		forecast.Periods = append(forecast.Periods, Period{
			Name:                p.Name,
			Temperature:         p.Temperature,
			TemperatureUnit:     p.TemperatureUnit,
			WindSpeed:           p.WindSpeed,
			WindDirection:       p.WindDirection,
			PrecipitationChance: p.ProbabilityOfPrecipitation.Value,
			Forecast:            p.DetailedForecast,
		})
	}
	return nil, forecast, nil
}

// schemaFor infers a schema, to which callers add what struct tags cannot say.
func schemaFor[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err)
	}
	return schema
}

// arrayOf is the schema of a []T that is never nil. The inferred one allows null.
func arrayOf[T any]() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "array", Items: schemaFor[T]()}
}

func bound(schema *jsonschema.Schema, low, high float64) {
	schema.Minimum, schema.Maximum = &low, &high
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "weather", Version: "1.0.0"}, nil)
	server.AddReceivingMiddleware(wrapArraysForLegacyClients)
	annotations := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: jsonschema.Ptr(true)}

	alertsInput := schemaFor[AlertsInput]()
	alertsInput.Properties["state"].Pattern = "^[A-Za-z]{2}$"
	mcp.AddTool(server, &mcp.Tool{
		Name:         "get_alerts",
		Description:  "Get the active weather alerts for a US state.",
		Annotations:  annotations,
		InputSchema:  alertsInput,
		OutputSchema: arrayOf[Alert](),
	}, getAlerts)

	forecastInput, forecastOutput := schemaFor[ForecastInput](), schemaFor[Forecast]()
	bound(forecastInput.Properties["latitude"], -90, 90)
	bound(forecastInput.Properties["longitude"], -180, 180)
	forecastOutput.Properties["periods"] = arrayOf[Period]()
	mcp.AddTool(server, &mcp.Tool{
		Name:         "get_forecast",
		Description:  "Get the weather forecast for a location in the US.",
		Annotations:  annotations,
		InputSchema:  forecastInput,
		OutputSchema: forecastOutput,
	}, getForecast)

	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
