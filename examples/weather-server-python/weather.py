"""An MCP server for the US National Weather Service (NWS) API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

import httpx2
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, RootModel, TypeAdapter

API_BASE = (os.environ.get("NWS_API_BASE") or "https://api.weather.gov").rstrip("/")
HEADERS = {"User-Agent": "mcp-weather-example/1.0", "Accept": "application/geo+json"}
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=True)
OBJECTS = TypeAdapter(list[dict[str, Any]])

server = MCPServer("weather", version="1.0.0", log_level="WARNING")


class Alert(BaseModel):
    event: str
    area: str
    severity: str
    description: str | None
    instruction: str | None


# The SDK wraps a plain list in {"result": [...]}; a RootModel keeps the array at the root.
class Alerts(RootModel[list[Alert]]):
    pass


class Period(BaseModel):
    name: str
    temperature: float | None
    temperature_unit: str
    wind_speed: str | None
    wind_direction: str | None
    precipitation_chance: float | None
    forecast: str


class Forecast(BaseModel):
    periods: list[Period]


@contextmanager
def readable_errors() -> Iterator[None]:
    """Turn NWS failures into ToolError, whose text the SDK passes on to the client."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        raise ToolError(f"The NWS API answered HTTP {error.response.status_code}") from error
    except httpx2.HTTPError as error:
        raise ToolError(f"The NWS request failed: {error!r}") from error
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ToolError(f"The NWS API did not send the expected JSON: {error!r}") from error


@cache
def http() -> httpx2.AsyncClient:
    """One client serves every call, since loading the root certificates is slow."""
    return httpx2.AsyncClient(headers=HEADERS, timeout=10, follow_redirects=True)


async def fetch(url: str) -> Any:
    response = await http().get(url)
    return response.raise_for_status().json()


def to_alert(properties: dict[str, Any]) -> Alert:
    return Alert(
        event=properties["event"],
        area=properties["areaDesc"],
        severity=properties["severity"],
        description=properties.get("description"),
        instruction=properties.get("instruction"),
    )


def to_period(period: dict[str, Any]) -> Period:
    return Period(
        name=period["name"],
        temperature=period.get("temperature"),
        temperature_unit=period["temperatureUnit"],
        wind_speed=period.get("windSpeed"),
        wind_direction=period.get("windDirection"),
        precipitation_chance=(period.get("probabilityOfPrecipitation") or {}).get("value"),
        forecast=period["detailedForecast"],
    )


@server.tool(annotations=READ_ONLY)
async def get_alerts(
    state: Annotated[
        str, Field(pattern="^[A-Za-z]{2}$", description="Two-letter US state code, such as CA")
    ],
) -> Alerts:
    """Get the active weather alerts for a US state."""
    with readable_errors():
        alerts = await fetch(f"{API_BASE}/alerts/active/area/{state.upper()}")
        features = OBJECTS.validate_python(alerts["features"])
        return Alerts([to_alert(feature["properties"]) for feature in features])


@server.tool(annotations=READ_ONLY)
async def get_forecast(
    latitude: Annotated[float, Field(ge=-90, le=90, description="Latitude, such as 38.5816")],
    longitude: Annotated[float, Field(ge=-180, le=180, description="Longitude, such as -121.4944")],
) -> Forecast:
    """Get the next five forecast periods for a place in the US."""
    with readable_errors():
        point = await fetch(f"{API_BASE}/points/{latitude:.4f},{longitude:.4f}")
        url = point["properties"].get("forecast")
        if not url:
            raise ToolError("The NWS has no forecast for this place")
        forecast = await fetch(url)
        periods = OBJECTS.validate_python(forecast["properties"]["periods"])
        return Forecast(periods=[to_period(period) for period in periods[:5]])


def main() -> None:
    server.run()


if __name__ == "__main__":
    main()
