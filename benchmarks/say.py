import sys
import time

STARTED = time.monotonic()


def say(message: str) -> None:
    minutes, seconds = divmod(round(time.monotonic() - STARTED), 60)
    print(f"{minutes:3}:{seconds:02}  {message}", file=sys.stderr)
