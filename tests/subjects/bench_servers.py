"""The scripted servers that the benchmark runs. Usage: bench_servers.py NAME"""

import os

from scripted import LegacyServer, Server, main, refusal, structured


class Healthy(Server):
    pass


class LegacyOnly(LegacyServer):
    pass


class UpstreamDown(Server):
    def forecast(self, arguments):
        return refusal("fetch failed")


class ExitsOnProbe(LegacyServer):
    def request(self, message):
        if message["method"] == "server/discover":
            os._exit(1)
        super().request(message)


class WrappedArray(Server):
    def alerts(self, arguments):
        return structured({"result": [{"event": "Wind"}]})


class Banner(Server):
    def run(self):
        self.write(b"Weather server started\n")
        super().run()


class DiesInCall(Server):
    def alerts(self, arguments):
        os._exit(3)


if __name__ == "__main__":
    main(globals())
