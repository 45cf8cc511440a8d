"""Prints one line for each URL: its body, or `error`. Verifies as strictly as Python 3.13."""

import ssl
import sys
import urllib.request

context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url, context=context).read().decode())
    except OSError as error:
        print(error, file=sys.stderr)
        print("error")
