import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;

/** Prints one line for each URL: its body, or `error`. The first argument chooses the client. */
public class Fetch {
  static String get(String client, URI url) throws Exception {
    if (client.equals("URLConnection")) {
      return new String(url.toURL().openStream().readAllBytes());
    }
    var request = HttpRequest.newBuilder(url).build();
    return HttpClient.newHttpClient().send(request, BodyHandlers.ofString()).body();
  }

  public static void main(String[] args) {
    for (int index = 1; index < args.length; index++) {
      try {
        System.out.println(get(args[0], URI.create(args[index])));
      } catch (Exception error) {
        System.err.println(error);
        System.out.println("error");
      }
    }
  }
}
