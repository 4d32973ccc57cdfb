"""How the status, the alarms and the report write their numbers."""

import math


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def share(value: float, decimals: int = 1) -> str:
    """Write a share as a percentage. Rounding never turns some into none, or most into all."""
    step = 10 ** -(decimals + 2)
    if 0 < value < 1:
        value = min(max(value, step), 1 - step)
    return f"{value:.{decimals}%}"


def between(low: int, high: int, noun: str) -> str:
    return f"about {counted(high, noun)}" if low == high else f"{low:,} to {high:,} {noun}s"


def rounded_range(low: float, high: float) -> tuple[int, int]:
    """Widen a range to numbers of two digits, since a forecast knows no more."""
    low_step, high_step = (10 ** max(len(str(int(end))) - 2, 0) for end in (low, high))
    return int(low // low_step) * low_step, math.ceil(high / high_step) * high_step


def listed(names: list[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def signal_title(signal: str) -> str:
    return "second reading" if signal == "reading" else signal.replace("_", " ")
