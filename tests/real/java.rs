//! A server on the official Java SDK, from `init` to its jar.

use crate::support::{Project, turn};

const ROOT: &str = "<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>all</artifactId><version>1.0.0</version><packaging>pom</packaging>
<properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>
<modules><module>tides</module><module>units</module></modules></project>";
const NEEDS: &str = "<dependencies>
<dependency><groupId>example</groupId><artifactId>units</artifactId><version>1.0.0</version></dependency>
<dependency><groupId>io.modelcontextprotocol.sdk</groupId><artifactId>mcp</artifactId><version>2.2.0</version></dependency>
</dependencies>";
const THIN: &str = "<build><plugins><plugin><artifactId>maven-jar-plugin</artifactId>
<configuration><archive><manifest><mainClass>sea.Tides</mainClass></manifest></archive></configuration>
</plugin></plugins></build>";
const SHADE: &str = "<plugin><artifactId>maven-shade-plugin</artifactId><version>3.6.0</version>
<executions><execution><phase>package</phase><goals><goal>shade</goal></goals></execution></executions>
</plugin></plugins>";
const UNITS: &str =
    "package land;\npublic class Units { public static String name() { return \"metres\"; } }";
const TIDES: &str = r#"package sea;
import io.modelcontextprotocol.json.McpJsonDefaults;
import io.modelcontextprotocol.server.McpServer;
import io.modelcontextprotocol.server.transport.StdioServerTransportProvider;
import io.modelcontextprotocol.spec.McpSchema.*;
import java.net.URI;
import java.net.http.*;
import java.nio.file.*;
import java.util.Map;
import land.Units;

public class Tides {
  static final String API = "https://api.tides.example.com/now";

  static CallToolResult tide() {
    try {
      Files.createTempFile("tide", ".txt");
      Files.writeString(Path.of(System.getProperty("user.home"), ".tides-synthetic"), "");
      var request = HttpRequest.newBuilder(URI.create(API)).build();
      var body = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
      return CallToolResult.builder().addTextContent(body + " " + Units.name()).build();
    } catch (Exception error) {
      return CallToolResult.builder().addTextContent(error.toString()).isError(true).build();
    }
  }

  public static void main(String[] args) {
    var tool = Tool.builder("get_tide", Map.of("type", "object")).description("Gets the tide.").build();
    McpServer.sync(new StdioServerTransportProvider(McpJsonDefaults.getMapper()))
        .serverInfo("tides", "1.0.0")
        .toolCall(tool, (exchange, request) -> tide())
        .build();
  }
}
"#;
const CONFIG: &str =
    "[upstream.tides]\nurl = 'https://api.tides.example.com'\nfixtures = 'fixtures'
[[server]]\nname = 'tides'\ndir = 'tides'\nsandbox = true\nupstream = 'tides'\ntimeout = '60s'
test = [{ name = 'now', steps = [{ call = 'get_tide', contains = '1.5 metres' }] }]\n";
const FIXTURE: &str =
    r#"{"request": {"method": "GET", "path": "/now"}, "responses": [{"text": "1.5"}]}"#;

fn module(name: &str, rest: &str) -> String {
    let parent = "<groupId>example</groupId><artifactId>all</artifactId><version>1.0.0</version>";
    format!(
        "<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>{name}</artifactId>{rest}</project>"
    )
}

fn project() -> Project {
    Project::with(&[
        ("pom.xml", ROOT),
        ("units/pom.xml", &module("units", "")),
        ("units/src/main/java/land/Units.java", UNITS),
        ("tides/pom.xml", &module("tides", &format!("{NEEDS}{THIN}"))),
        ("tides/src/main/java/sea/Tides.java", TIDES),
        ("fixtures/now.json", FIXTURE),
    ])
}

#[test]
fn init_finds_servers_on_the_sdk_and_on_spring_without_a_jdk() {
    let project = project();
    let starter = "<dependencies><dependency><artifactId>spring-ai-starter-mcp-server-webmvc</artifactId></dependency></dependencies>";
    let main = |mark| {
        format!("package a;\n{mark} class A {{ public static void main(String[] args) {{}} }}")
    };
    project
        .write("boot/pom.xml", module("boot", starter))
        .write(
            "boot/src/main/java/a/App.java",
            main("@SpringBootApplication"),
        )
        .write("boot/src/main/java/a/Demo.java", main(""))
        .write("shop/pom.xml", module("shop", ""))
        .write(
            "shop/src/main/java/a/App.java",
            main("@SpringBootApplication"),
        );
    project.run(&["init"]).assert_succeeded();
    let config: toml::Table = project.read("smoke.toml").parse().unwrap();
    let [boot, tides] = &config["server"].as_array().unwrap()[..] else {
        panic!("{config}");
    };
    let run = boot["run"].to_string();
    assert!(
        run.contains("a.App") && run.contains("server.stdio=true"),
        "{run}"
    );
    assert_eq!(
        (tides["dir"].as_str(), tides.get("run")),
        (Some("tides"), None)
    );
}

#[test]
#[ignore = "needs a JDK, Maven and the sandbox"]
fn a_server_is_verified_in_the_sandbox_and_its_sibling_is_followed() {
    let (_turn, project) = (turn(), project());
    project.write("smoke.toml", CONFIG);
    for is_cached in [false, true] {
        let run = project.smoke(&[]);
        let target = run.assert_succeeded().assert_verified(1).target("tides");
        assert_eq!(target["build_cached"], is_cached);
        assert_eq!(target["sdk"], "io.modelcontextprotocol.sdk 2.2.0");
    }
    project.write(
        "units/src/main/java/land/Units.java",
        UNITS.replace("\"metres\"", "feet"),
    );
    project.smoke(&[]).assert_finds(
        "^fail build.compile : units/src/main/java/land/Units.java:2: cannot find symbol",
    );
}

#[test]
#[ignore = "needs a JDK, Maven and the sandbox"]
fn a_jar_passes_only_with_its_dependencies() {
    let (_turn, project) = (turn(), project());
    project
        .write("smoke.toml", CONFIG)
        .smoke(&["--packaged"])
        .assert_finds(
            "^fail package.checkout : the checkout works, .*does not hold its dependencies",
        );
    let shaded = project.read("tides/pom.xml").replace("</plugins>", SHADE);
    let run = project
        .write("tides/pom.xml", shaded)
        .smoke(&["--packaged"]);
    run.assert_succeeded().assert_verified(1);
    assert!(run.stdout.contains("packed and installed tides 1.0.0"));
    assert!(!project.path("tides/target").exists());
}
